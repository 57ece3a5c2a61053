import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from setfr.faces.images import ImageError, read_image

COLOURS = np.array([[[200, 30, 30], [30, 200, 30], [30, 30, 200]], [[0, 0, 0], [128, 128, 128], [250, 240, 90]]])
CLEAN = COLOURS.repeat(16, 0).repeat(16, 1).astype(np.uint8)
GREY = CLEAN[..., 0]


def error_of(path):
    with pytest.raises(ImageError) as caught:
        read_image(path)
    assert str(path) in str(caught.value)
    return caught.value


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("a.png", "RGB", {}),
        ("é $x.PNG", "RGBA", {}),
        ("a.png", "P", {}),
        ("a.png", "P", {"transparency": bytes([255, 200, 255])}),
        ("a.gif", "P", {}),
        ("a.bmp", "RGB", {}),
        ("a.tif", "CMYK", {}),
        ("a.webp", "RGB", {"lossless": True}),
        ("a.JPG", "CMYK", {"quality": 100}),
        ("a.jpg", "RGB", {"quality": 100, "subsampling": 0, "progressive": True}),
        ("really_a_png.jpg", "RGB", {"format": "PNG"}),
    ],
)
@pytest.mark.filterwarnings("error")
def test_every_kind_reads_as_the_clean_picture(tmp_path, name, mode, options):
    Image.fromarray(CLEAN).convert(mode, palette=Image.Palette.ADAPTIVE).save(tmp_path / name, **options)
    picture = read_image(tmp_path / name)
    assert picture.dtype == np.uint8
    np.testing.assert_allclose(picture.astype(int), CLEAN, atol=2)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.pgm"])
@pytest.mark.parametrize("samples", [GREY, GREY.astype(np.uint16) * 257], ids=["8", "16"])
def test_grey_keeps_its_levels(tmp_path, name, samples):
    Image.fromarray(samples).save(tmp_path / name)
    np.testing.assert_array_equal(read_image(tmp_path / name), np.dstack([GREY] * 3))


def test_sixteen_bit_colour(tmp_path):
    import cv2

    cv2.imwrite(str(tmp_path / "a.png"), CLEAN[..., ::-1].astype(np.uint16) * 257)
    np.testing.assert_array_equal(read_image(tmp_path / "a.png"), CLEAN)


# How a camera stores the upright picture under each EXIF orientation.
STORED = {
    1: CLEAN,
    2: CLEAN[:, ::-1],
    3: CLEAN[::-1, ::-1],
    4: CLEAN[::-1],
    5: CLEAN.swapaxes(0, 1),
    6: np.rot90(CLEAN),
    7: CLEAN[::-1, ::-1].swapaxes(0, 1),
    8: np.rot90(CLEAN, -1),
}


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp", "a.tif"])
@pytest.mark.parametrize("orientation", STORED)
def test_exif_orientation_is_applied_once(tmp_path, name, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    options = {"a.jpg": {"quality": 100, "subsampling": 0}, "a.webp": {"lossless": True}}.get(name, {})
    Image.fromarray(STORED[orientation]).save(tmp_path / name, exif=exif, **options)
    np.testing.assert_allclose(read_image(tmp_path / name).astype(int), CLEAN, atol=2)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp"])
def test_a_truncated_file_is_unreadable(tmp_path, name):
    path = tmp_path / name
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)).save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert error_of(path).status == "unreadable"


def test_other_bad_files(tmp_path):
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "text.jpg").write_text("<html>Not found</html>")
    Image.fromarray(GREY.astype(np.float32)).save(tmp_path / "float.tif")
    assert "empty" in str(error_of(tmp_path / "empty.jpg"))
    for name in ("text.jpg", "float.tif", "."):
        assert error_of(tmp_path / name).status == "unreadable"
    assert error_of(tmp_path / "absent.jpg").status == "missing"


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("size", [(17_000, 17_000), (30_000, 30_000), (40_000, 100)])
def test_the_limit_is_applied_from_the_header(tmp_path, size):
    path = tmp_path / "a.png"
    Image.new("L", (4, 4)).save(path)
    data = bytearray(path.read_bytes())
    data[16:24] = struct.pack(">II", *size)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    path.write_bytes(data)
    assert error_of(path).status == "too_large"
