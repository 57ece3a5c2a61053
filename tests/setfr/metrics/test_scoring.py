import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from setfr.metrics import scoring
from setfr.metrics.scoring import BestPairScorer, CosineScorer, HeldScorer, NormalisedScorer


def plain(vectors, failed):
    return np.where(failed[:, None] | failed, -np.inf, vectors.astype(float) @ vectors.T)


@pytest.mark.parametrize("order", ["by a", "by b", "shuffled"])
@pytest.mark.parametrize("limits", [{}, {"_PAIRS_AT_ONCE": 700, "_MAX_CELLS": 300}, {"_CELLS_PER_PAIR": 0}])
def test_every_way_of_scoring_pairs_gives_the_dot_product(monkeypatch, order, limits):
    for name, value in limits.items():
        monkeypatch.setattr(scoring, name, value)
    rng = np.random.default_rng(0)
    vectors, failed = rng.normal(size=(250, 8)).astype(np.float32), rng.random(250) < 0.1
    a, b = rng.integers(250, size=(2, 3000)).astype(np.uint8)  # narrow, so that an overflow would show
    a, b = {"by a": (np.sort(a), b), "by b": (a, np.sort(b)), "shuffled": (a, b)}[order]
    np.testing.assert_allclose(CosineScorer(vectors, failed).pairs(a, b), plain(vectors, failed)[a, b], atol=1e-5)


@pytest.mark.parametrize("interleaved", [False, True])
def test_a_held_matrix_answers_as_its_source_does(interleaved):
    rng = np.random.default_rng(1)
    vectors, failed = rng.normal(size=(40, 8)).astype(np.float32), rng.random(40) < 0.2
    gallery, probes = np.split(rng.permutation(40) if interleaved else np.arange(40), [15])
    held, expected = HeldScorer(CosineScorer(vectors, failed), gallery, probes), plain(vectors, failed)
    for columns in (probes[3:9], probes[::2]):
        block = held.matrix(gallery[2:7], columns)
        np.testing.assert_allclose(block, expected[np.ix_(gallery[2:7], columns)], atol=1e-5)
        block[:] = 0  # callers may write to what they get
    a, b = rng.choice(gallery, 500), rng.choice(probes, 500)
    np.testing.assert_allclose(held.pairs(a, b), expected[a, b], atol=1e-5)
    np.testing.assert_allclose(held.pairs(b, a), expected[a, b], atol=1e-5)


@given(st.lists(st.integers(0, 5), min_size=1, max_size=8))
def test_best_pair_is_the_highest_score_of_any_two_faces(lengths):
    rng = np.random.default_rng(2)
    faces = rng.normal(size=(sum(lengths), 4)).astype(np.float32)
    sets = np.split(faces, np.cumsum(lengths)[:-1])
    expected = np.array([[max((x @ y for x in one for y in two), default=-np.inf) for two in sets] for one in sets])
    scorer, everyone = BestPairScorer(faces, np.array(lengths)), np.arange(len(lengths))
    a, b = rng.integers(len(lengths), size=(2, 20))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scoring, "_FACES_AT_ONCE", 3)
        np.testing.assert_allclose(scorer.matrix(everyone, everyone), expected, atol=1e-5)
        np.testing.assert_allclose(scorer.pairs(a, b), expected[a, b], atol=1e-5)
    assert len(scorer.pairs(a[:0], b[:0])) == 0


def test_normalised_scores_by_hand():
    cosine = CosineScorer(np.float32([[1, 0], [0.6, 0.8], [0, 0]]), np.array([False, False, True]))
    scorer = NormalisedScorer(cosine, np.array([0.2, 0.4, 0]), np.array([0.1, 0.05, 1e-4]))
    expected = [((0.6 - 0.2) / 0.1 + (0.6 - 0.4) / 0.05) / 2, -np.inf]
    assert scorer.pairs(np.array([0, 0]), np.array([1, 2])) == pytest.approx(expected, abs=1e-5)
    assert scorer.matrix(np.array([0]), np.array([1, 2]))[0] == pytest.approx(expected, abs=1e-5)
