import numpy as np
import pytest

from setfr.faces.images import ImageError
from setfr.faces.video import read_frames, sample_frames


def numbered(count):
    """Frames that show their number as ten black or white stripes."""
    bits = (np.arange(count)[:, None] >> np.arange(10)) & 1
    return [np.tile((255 * row).repeat(16).astype(np.uint8)[None, :, None], (16, 1, 3)) for row in bits]


def number_on(picture):
    return int((picture[8, 8::16, 0] > 127) @ (1 << np.arange(10)))


KINDS = [("mp4", "libx264"), ("mkv", "libx264"), ("mts", "libx264"), ("avi", "mpeg4"), ("mpg", "mpeg2video")]


@pytest.mark.parametrize(("suffix", "codec"), KINDS)
def test_frames_are_sampled_and_found_by_number(tmp_path, write_video, suffix, codec):
    path = write_video(tmp_path / f"a b:é.{suffix}", numbered(800), codec=codec)
    assert sample_frames(path, 5) == list(range(0, 800, 5))
    assert sample_frames(path, 60) == list(range(800))
    for wanted in ([799, 0, 3, 3, 449], [400, 401]):
        seen = [(number, number_on(picture)) for number, picture in read_frames(path, wanted)]
        assert seen == [(number, number) for number in sorted(set(wanted))]


def test_a_variable_frame_rate_is_sampled_by_time(tmp_path, write_video):
    path = write_video(tmp_path / "a.mkv", numbered(7), rate=10, times=[0, 1, 2, 10, 15, 30, 31])
    assert sample_frames(path, 1) == [0, 3, 5]


@pytest.mark.parametrize("degrees", [90, 180, -90])
def test_a_phone_video_is_turned_upright(tmp_path, write_video, degrees):
    upright = np.zeros((64, 32, 3), np.uint8)
    upright[:16, :16] = 255
    stored = np.ascontiguousarray(np.rot90(upright, -degrees // 90))
    [(_, picture)] = read_frames(write_video(tmp_path / "a.mp4", [stored] * 2, rotation=degrees), [0])
    np.testing.assert_array_equal(picture > 127, upright > 127)


def test_wide_pixels_are_made_square(tmp_path, write_video):
    [(_, picture)] = read_frames(write_video(tmp_path / "a.mp4", numbered(2), aspect=2), [1])
    assert picture.shape == (16, 320, 3)


def test_frames_past_the_end_are_named_after_the_others_are_read(tmp_path, write_video):
    frames = read_frames(write_video(tmp_path / "a.mp4", numbered(5)), [4, 9])
    assert next(frames)[0] == 4
    with pytest.raises(ImageError, match="frame 9"):
        next(frames)


def test_bad_files(tmp_path, write_video):
    whole = write_video(tmp_path / "whole.mp4", numbered(50)).read_bytes()
    contents = {"cut": whole[: len(whole) // 2], "empty": b"", "playlist": b"ffconcat version 1.0\nfile whole.mp4\n"}
    for name, content in contents.items():
        (tmp_path / f"{name}.mp4").write_bytes(content)
    for name in [*contents, "absent"]:
        with pytest.raises(ImageError, match=name) as caught:
            sample_frames(tmp_path / f"{name}.mp4", 5)
        assert caught.value.status == ("missing" if name == "absent" else "unreadable")
