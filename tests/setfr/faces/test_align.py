import numpy as np
import pytest
from PIL import Image

from setfr.faces import align
from setfr.faces.crops import read_crops

NOISE = np.random.default_rng(0).integers(0, 256, (200, 240, 3), np.uint8)


def apply(matrix, points):
    return np.asarray(points) @ matrix[:, :2].T + matrix[:, 2]


def test_a_known_similarity_is_undone():
    quarter_turn = np.array([[0, -3.0, 400], [3, 0, 20]])
    points = apply(quarter_turn, align.ARCFACE_POINTS)
    [matrix] = align.five_point_transforms([points], 224)
    np.testing.assert_allclose(apply(matrix, points), 2 * align.ARCFACE_POINTS)


@pytest.mark.parametrize("size", [112, 224])
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_crops_match_insightface(size):
    face_align = pytest.importorskip("insightface.utils.face_align")
    rng = np.random.default_rng(1)
    points = align.ARCFACE_POINTS * rng.uniform(0.5, 2, (20, 1, 1)) + rng.normal(20, 8, (20, 5, 2))
    points[0, :, 0] = 200 - points[0, :, 0]  # Mirrored points must not mirror the face.
    for one, matrix in zip(points, align.five_point_transforms(points, size), strict=True):
        np.testing.assert_allclose(matrix, face_align.estimate_norm(one, size), atol=1e-3)
        difference = align.warp(NOISE, matrix, size).astype(int) - face_align.norm_crop(NOISE, one, size)
        assert np.abs(difference).mean() < 0.05


@pytest.mark.parametrize(("width", "height", "side"), [(100, 160, 182), (100, 110, 130), (100, 60, 130)])
def test_the_grown_box_is_widened_to_seven_eighths_of_its_height_and_grown_by_three_tenths(width, height, side):
    box = [120 - width / 2, 100 - height / 2, 120 + width / 2, 100 + height / 2]
    [matrix], half = align.grown_box_transforms([box], side), side // 2
    np.testing.assert_array_equal(
        align.warp(NOISE, matrix, side), NOISE[100 - half : 100 + half, 120 - half : 120 + half]
    )


def test_boxes_and_points_stand_in_for_each_other():
    box = 2 * align.TYPICAL_BOX + [10, 30, 10, 30]
    points = 2 * align.ARCFACE_POINTS + [10, 30]
    np.testing.assert_allclose(align.points_from_boxes([box]), [points])
    np.testing.assert_allclose(align.boxes_from_points([points]), [box])


def test_ready_crops_of_any_size_are_used_whole(tmp_path):
    crop = NOISE[:112, :112]
    pictures = {"same.png": crop, "double.png": crop.repeat(2, 0).repeat(2, 1), "narrow.png": crop[:, 8:104]}
    for name, picture in pictures.items():
        Image.fromarray(picture).save(tmp_path / name)
    same, double, narrow = read_crops([tmp_path / name for name in pictures], [None] * 3, [align.READY_CROP] * 3, 112)
    np.testing.assert_array_equal(same, crop)
    np.testing.assert_array_equal(double, crop)
    np.testing.assert_array_equal(narrow[:, 8:104], crop[:, 8:104])


def test_crops_and_errors_come_row_for_row(tmp_path, write_video):
    Image.fromarray(NOISE).save(tmp_path / "a.png")
    write_video(tmp_path / "v.mp4", [np.full((32, 32, 3), level, np.uint8) for level in (0, 100, 200)])
    rows = [("v.mp4", 2, 4), ("a.png", None, 4), ("v.mp4", 7, 4), ("b.png", None, 4), ("v.mp4", 1, 4)]
    rows.append(("a.png", None, 300))
    matrices = [[[1, 0, -left], [0, 1, 0]] for _, _, left in rows]
    crops = read_crops([tmp_path / row[0] for row in rows], [row[1] for row in rows], matrices, 16)
    assert [crops[0].mean(), crops[4].mean()] == pytest.approx([200, 100], abs=4)
    np.testing.assert_array_equal(crops[1], NOISE[:16, 4:20])
    assert [crops[row].status for row in (2, 3, 5)] == ["unreadable", "missing", "box_outside"]
