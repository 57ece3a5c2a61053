import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score, roc_curve

from setfr.metrics.conventions import errors_allowed, is_supported
from setfr.metrics.verification import OperatingPoint, Roc

PERCENTS = [0, 1, 5, 10, 29, 50, 90, 100]


def roc(genuine, impostor):
    return Roc(np.sort(np.float32(genuine)), np.sort(np.float32(impostor)))


@st.composite
def scores(draw, failures=(0, 0.1, 0.7, 1)):
    """Genuine and impostor scores, from all tied to all distinct."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    levels, failed = draw(st.sampled_from([0, 2, 20, 10_000])), draw(st.sampled_from(failures))
    sides = []
    for mean, size in [(draw(st.sampled_from([0, 1, 6])), draw(st.integers(1, 40))), (0, draw(st.integers(1, 400)))]:
        values = np.round(rng.normal(mean, 1, size) * levels)
        sides.append(np.where(rng.random(size) < failed, -np.inf, values).astype(np.float32))
    return sides


def every_point(genuine, impostor):
    thresholds = [np.inf, *sorted({*genuine, *impostor} - {-np.inf}, reverse=True)]
    return [OperatingPoint(np.mean(genuine >= t), np.mean(impostor >= t), t) for t in thresholds]


def test_a_case_by_hand():
    curve = roc([9, 7, 5, -np.inf], [8, 7, 4, 3, 3, 2, 1, 1, 0, -np.inf])
    assert curve.at_far(0.0) == OperatingPoint(0.25, 0.0, 9)
    assert curve.at_far(0.1) == OperatingPoint(0.25, 0.1, 8)  # the genuine 7 falls with the impostor 7
    assert curve.at_far(0.2) == OperatingPoint(0.75, 0.2, 5)
    assert curve.at_far(0.16, "nearest") == OperatingPoint(0.75, 0.2, 5)
    assert curve.at_far(1.0) == OperatingPoint(0.75, 0.9, 0)
    assert curve.eer() == 0.25
    assert curve.auc() == pytest.approx((10 + 8.5 + 8 + 0) / 40)


def test_allowed_errors_are_exact():
    assert errors_allowed(100, 0.29) == 29
    assert errors_allowed(np.array([999_999, 1_000_000, 15_638_915]), 1e-6).tolist() == [0, 1, 15]
    assert is_supported(3000, 1e-3)
    assert not is_supported(2999, 1e-3)


@settings(max_examples=150)
@given(scores())
def test_at_most_and_eer_equal_brute_force(sides):
    points, curve = every_point(*sides), roc(*sides)
    for percent in PERCENTS:
        within = [point for point in points if point.far <= percent / 100]
        assert curve.at_far(percent / 100) == within[-1]
    assert curve.eer() == pytest.approx(min(max(point.far, 1 - point.tar) for point in points))


@settings(max_examples=200)
@given(scores(failures=(0, 0, 0.2)))
def test_nearest_equals_scikit_learn(sides):
    genuine, impostor = (side[side > -np.inf] for side in sides)
    if not (len(genuine) and len(impostor)):
        return
    far, tar, thresholds = roc_curve([1] * len(genuine) + [0] * len(impostor), np.concatenate([genuine, impostor]))
    # Failed pairs are off the curve, but in its denominators.
    far = np.round(far * len(impostor))[::-1] / len(sides[1])
    tar = np.round(tar * len(genuine))[::-1] / len(sides[0])
    for percent in PERCENTS:
        nearest = np.abs(far - percent / 100).argmin()
        expected = OperatingPoint(tar[nearest], far[nearest], thresholds[::-1][nearest])
        assert roc(*sides).at_far(percent / 100, "nearest") == expected


@pytest.mark.parametrize("rule", ["at_most", "nearest"])
def test_failed_pairs_never_match(rule):
    assert roc([-np.inf], [-np.inf] * 3).at_far(1.0, rule) == OperatingPoint(0, 0, np.inf)
    assert roc([1, -np.inf], [-np.inf] * 3).at_far(0.1, rule) == OperatingPoint(0.5, 0, 1)


@given(scores())
def test_auc_counts_every_couple(sides):
    genuine, impostor = sides[0][:, None], sides[1]
    expected = np.mean((genuine > impostor) + 0.5 * ((genuine == impostor) & (genuine > -np.inf)))
    assert roc(*sides).auc() == pytest.approx(expected)
    if np.isfinite(np.concatenate(sides)).all():
        labels = [1] * len(genuine) + [0] * len(impostor)
        assert expected == pytest.approx(roc_auc_score(labels, np.concatenate(sides)))
