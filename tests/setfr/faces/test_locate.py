import numpy as np
import polars as pl
import pytest
from PIL import Image

from setfr.faces import findings as tables
from setfr.faces.align import warp
from setfr.faces.choose import Detections, dominant, overlapping
from setfr.faces.images import read_image
from setfr.faces.locate import Wanted, locate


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


def crops_of(paths, detector, kind):
    found = tables.as_table(locate(detector, [Wanted(str(path)) for path in paths])).with_columns(usable=pl.lit(True))
    matrices = tables.transforms(found, kind, 112, aligned=False)
    return found, [
        warp(read_image(path), matrix, 112).astype(int) for path, matrix in zip(paths, matrices, strict=True)
    ]


@pytest.mark.parametrize("kind", ["five_point", "grown_box"])
def test_a_turned_photo_gives_the_crop_of_the_upright_one(tmp_path, detector, scene, kind):
    paths = [tmp_path / f"{turns}.png" for turns in range(4)]
    for turns, path in enumerate(paths):
        Image.fromarray(np.rot90(scene((1, 120, 70, 110), width=200, height=140), turns)).save(path)
    found, (upright, *turned) = crops_of(paths, detector, kind)
    assert found["search"].to_list() == [None, "turned", "turned", "turned"]
    assert np.abs(np.array(turned) - upright).max() <= 2


def test_real_photos_upside_down_are_found_and_upright_ones_left_alone(tmp_path, detector, shared):
    photos = sorted((shared / "lfw_200/images").glob("*/*.jpg"))[:100:10]
    for number, photo in enumerate(photos):
        Image.open(photo).rotate(180).save(tmp_path / f"{number}.png")
    upright = locate(detector, [Wanted(str(photo)) for photo in photos])
    turned = locate(detector, [Wanted(str(tmp_path / f"{number}.png")) for number in range(10)])
    assert [one.search for one in upright + turned] == [None] * 10 + ["turned"] * 10
    np.testing.assert_allclose([249 - one.points for one in turned], [one.points for one in upright], atol=0.01)


@pytest.mark.parametrize("name", ["Bill_Clinton/Bill_Clinton_0005.jpg", "Britney_Spears/Britney_Spears_0003.jpg"])
def test_an_upright_face_that_scores_higher_turned_by_chance_stays_upright(detector, shared, name):
    reference = pl.read_csv(shared / "lfw_200/reference_landmarks.csv").filter(pl.nth(0) == name).row(0)[1:]
    (found,) = locate(detector, [Wanted(str(shared / "lfw_200/images" / name))])
    assert found.search is None
    np.testing.assert_allclose(found.points.ravel(), reference, atol=8)  # The eyes are 40 pixels apart.


def test_real_faces_that_fill_the_frame_are_found(tmp_path, detector, shared):
    reference, paths = pl.read_csv(shared / "lfw_200/reference_landmarks.csv")[::50], []
    for number, name in enumerate(reference["path"]):
        paths.append(str(tmp_path / f"{number}.png"))
        Image.open(shared / "lfw_200/images" / name).crop((88, 96, 162, 176)).resize((148, 160)).save(paths[-1])
    found, expected = locate(detector, list(map(Wanted, paths))), reference.drop("path").to_numpy().reshape(-1, 5, 2)
    errors = [
        np.linalg.norm(one.points / 2 + (88, 96) - points, axis=1).mean() / np.linalg.norm(points[0] - points[1])
        for one, points in zip(found, expected, strict=True)
        if one.status == "detected"
    ]
    assert len(errors) >= 19 and max(errors) < 0.25 and "border" in {one.search for one in found}
