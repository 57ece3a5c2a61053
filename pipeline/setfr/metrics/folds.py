"""Cross-validated accuracy, as LFW and YTF report it."""

import numpy as np

from setfr.metrics.conventions import Bools, Floats, Ints


def fold_accuracies(scores: Floats, same: Bools, fold: Ints) -> tuple[Floats, Floats]:
    """Each fold's accuracy at the threshold fitted on the others, and those thresholds. Needs two folds or more."""
    order = np.argsort(-scores, kind="stable")
    scores, same, fold = scores[order].astype(np.float64), same[order], fold[order]
    live = scores > -np.inf
    accuracies, thresholds = [], []
    for held_out in np.unique(fold):
        tested = fold == held_out
        fitted = live & ~tested
        threshold = _most_accurate_threshold(scores[fitted], same[fitted])
        accuracies.append(np.mean((scores[tested] > threshold) == same[tested]))
        thresholds.append(threshold)
    return np.array(accuracies), np.array(thresholds)


def _most_accurate_threshold(descending: Floats, same: Bools) -> float:
    """Midway between two scores, or ±inf to reject or accept all. The highest, if several are as accurate."""
    gain = np.concatenate([[0], np.cumsum(np.where(same, 1, -1))])  # of accepting the first 0, 1, 2, ... pairs
    gain[1:-1][descending[:-1] == descending[1:]] = -1  # no threshold parts equal scores
    accepted = int(gain.argmax())
    if accepted == 0:
        return np.inf
    return -np.inf if accepted == len(descending) else float(descending[accepted - 1 : accepted + 1].mean())
