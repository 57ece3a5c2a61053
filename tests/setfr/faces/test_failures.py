import polars as pl

from setfr.faces.failures import losses


def test_a_video_counts_once_and_each_face_of_a_photo_counts():
    """One video with a face in one frame of six, and four faces in three photos, of which one is lost."""
    faces = pl.DataFrame({"path": [*["v.mp4"] * 6, *"abcc"], "frame": [*range(6), *[None] * 4]})
    one = losses(faces.with_columns(usable=pl.int_range(10).is_in([0, 6, 7, 8])))
    assert one == (1, 5) and not one.exceed(0.2)
    two = losses(faces.with_columns(usable=pl.int_range(10).is_in([6, 7, 8])))
    assert two == (2, 5) and two.exceed(0.2)


def test_each_packed_crop_counts():
    faces = pl.DataFrame({"path": ["a.rec"] * 3 + ["b.mp4"] * 2, "frame": [0, 1, 2, 0, 5]})
    assert losses(faces.with_columns(usable=pl.col("frame") == 0)) == (2, 4)
