from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from setfr.metrics.folds import fold_accuracies


def test_the_threshold_comes_from_the_other_fold():
    scores, same = np.array([9.0, 7, 3, 1, 4, 3, 2, 0]), np.array([1, 1, 0, 0, 1, 1, 0, 0], bool)
    accuracies, thresholds = fold_accuracies(scores, same, np.repeat([1, 2], 4))
    assert thresholds.tolist() == [2.5, 5]
    assert accuracies.tolist() == [0.75, 0.5]


@given(st.integers(0, 2**32), st.integers(3, 80), st.sampled_from([0, 1, 50]), st.sampled_from([0, 0.3, 1]))
def test_folds_equal_trying_every_threshold(seed, count, levels, failures):
    rng = np.random.default_rng(seed)
    same, fold = rng.random(count) < 0.5, np.arange(count) % 3
    scores = np.where(rng.random(count) < failures, -np.inf, np.round(rng.normal(same) * levels))
    for tested, accuracy in enumerate(fold_accuracies(scores, same, fold)[0]):
        known = sorted(set(scores[fold != tested]) - {-np.inf}, reverse=True)
        candidates = [np.inf, *((high + low) / 2 for high, low in pairwise(known)), -np.inf]
        right = (scores > np.array(candidates)[:, None]) == same
        assert accuracy == right[right[:, fold != tested].sum(axis=1).argmax(), fold == tested].mean()
