import numpy as np
import polars as pl

from setfr.calibration import sample


def made(subject, template, medium):
    embedded = pl.DataFrame({"template": template, "face": range(len(template)), "medium": medium, "score": 1.0})
    faces = sample.choose_faces(embedded, pl.DataFrame({"template": template, "subject": subject}).unique())
    return sample.make_sample(faces, faces.select("place").to_numpy())


def test_a_persons_only_template_is_dealt_into_three_by_whole_media():
    dealt = made(["a"] * 7 + ["b"] * 4, [0] * 7 + [1, 1, 2, 2], [0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9])
    assert dealt.templates.sizes.tolist() == [3, 2, 2, 2, 2]
    assert dealt.person.tolist() == [0, 0, 0, 1, 1]


def test_one_video_cannot_be_matched_with_itself():
    assert made(["a"] * 9, [0] * 9, [0] * 9).person.tolist() == [0]


def test_a_large_training_set_is_thinned_evenly(monkeypatch):
    monkeypatch.setattr(sample, "MOST_PEOPLE", 2)
    monkeypatch.setattr(sample, "MOST_FACES", 6)
    person = np.repeat(np.arange(4), 9)
    thinned = made(person.astype(str), person, np.arange(36))
    assert thinned.templates.embeddings.ravel().tolist() == [0, 3, 6, 18, 21, 24]
