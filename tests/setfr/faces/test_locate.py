import numpy as np
import pytest
from PIL import Image

from setfr.faces.choose import Detections, dominant, overlapping
from setfr.faces.locate import Wanted, locate
from setfr.faces.track import Tracker


def faces_at(*boxes):
    return Detections(np.array(boxes, float).reshape(-1, 4), np.zeros((len(boxes), 5, 2)), np.ones(len(boxes)))


def centre(finding):
    return (finding.box[:2] + finding.box[2:]) / 2


def test_the_dominant_face_is_large_and_central():
    assert dominant(faces_at([0, 0, 50, 50], [80, 80, 120, 120]), 200, 200) == 1
    assert dominant(faces_at([20, 40, 100, 120], [95, 95, 110, 110]), 200, 200) == 0
    assert dominant(faces_at(), 200, 200) is None


def test_a_neighbour_does_not_stand_in_for_the_boxed_face():
    box = np.array([0.0, 0, 100, 100])
    assert overlapping(faces_at([55, 0, 155, 100], [20, 20, 80, 90]), box) == 1
    assert overlapping(faces_at([55, 0, 155, 100]), box) is None
    assert overlapping(faces_at(), box) is None


def test_a_box_picks_its_face_or_gives_a_reason(tmp_path, detector, scene):
    path = str(tmp_path / "two.png")
    Image.fromarray(scene((1, 150, 100, 120), (2, 285, 50, 60))).save(path)
    boxes = [None, (255, 15, 335, 85), (5, 120, 65, 190), (400, 0, 460, 60), (310, 0, 400, 90), (0.2, 0.2, 0.6, 0.7)]
    findings = locate(detector, [Wanted(path, box=box) for box in boxes], 1600)
    statuses = ["detected", "detected", "box_fallback", "box_outside", "box_outside", "too_small"]
    assert [finding.status for finding in findings] == statuses
    np.testing.assert_allclose([centre(findings[0]), centre(findings[1])], [[150, 105], [285, 53]], atol=10)
    assert findings[2].box.tolist() == [5, 120, 65, 190]
    assert findings[2].score == 0.1


def test_points_are_in_the_pixels_of_the_upright_full_size_picture(tmp_path, detector, scene):
    picture = scene((1, 200, 90, 120))
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(picture).save(tmp_path / "clean.png")
    Image.fromarray(np.rot90(picture.repeat(4, 0).repeat(4, 1))).save(tmp_path / "large.png", exif=exif)
    large = str(tmp_path / "large.png")
    wanted = [Wanted(str(tmp_path / "clean.png")), Wanted(large), Wanted(large, box=(560, 120, 1040, 600))]
    clean, whole, boxed = locate(detector, wanted, 320)
    np.testing.assert_allclose(whole.points, 4 * clean.points, atol=0.1)
    np.testing.assert_allclose(boxed.points / 4, clean.points, atol=3)


def test_bystanders_stay_out_of_a_video(tmp_path, detector, scene, write_video):
    """The subject drifts right and is away in frame 4; in frames 3 and 4 a larger face takes the middle."""
    pictures = []
    for frame in range(9):
        people = [(2, 190, 100, 110)] if frame in (3, 4) else []
        pictures.append(scene(*people, *([] if frame == 4 else [(1, 80 + 3 * frame, 100, 90)]), width=300))
    path = str(write_video(tmp_path / "a.mp4", pictures))
    findings = locate(detector, [Wanted(path, frame) for frame in reversed(range(9))], 1600)[::-1]
    assert [finding.status for finding in findings] == ["detected"] * 4 + ["no_face"] + ["detected"] * 4
    for frame in (0, 3, 5, 8):
        assert centre(findings[frame])[0] == pytest.approx(80 + 3 * frame, abs=10)
    assert centre(locate(detector, [Wanted(path, 3)], 1600)[0])[0] == pytest.approx(190, abs=10)


def test_a_cut_to_another_look_in_the_same_place_is_not_followed():
    tracker = Tracker()
    for colour in [(40, 40, 90), (200, 150, 120), (200, 150, 120), (40, 40, 90), (200, 150, 120)]:
        tracker.add(np.full((100, 100, 3), colour, np.uint8), faces_at([30, 30, 70, 70]))
    assert tracker.subject() == [None, 0, 0, None, 0]


def test_a_real_talking_head_is_followed_throughout(detector, shared):
    path = str(min((shared / "voxceleb2_clips").glob("*/*.mp4")))
    assert {one.status for one in locate(detector, [Wanted(path, f) for f in range(0, 100, 10)], 1600)} == {"detected"}
