"""1:1 metrics from the scores of genuine and impostor pairs."""

from dataclasses import dataclass

import numpy as np

from setfr.metrics.conventions import Floats, Rule, barrier, count_above, count_from, errors_allowed


@dataclass(frozen=True)
class OperatingPoint:
    """The rates when scores of at least `threshold` are accepted. It is +inf if none is."""

    tar: float
    far: float
    threshold: float


class Roc:
    """A ROC curve, kept as two sorted arrays and never built point by point.

    Both arrays must be ascending, of one type and not empty. Sorting is left to the caller, who can
    do it in place: there may be a hundred million impostor scores.
    """

    def __init__(self, genuine: Floats, impostor: Floats) -> None:
        self.genuine, self.impostor = genuine, impostor
        self._live_genuine = _without_failures(genuine)
        self._live_impostor = _without_failures(impostor)

    def at_threshold(self, threshold: float) -> OperatingPoint:
        tar = count_from(self._live_genuine, threshold) / len(self.genuine)
        far = count_from(self._live_impostor, threshold) / len(self.impostor)
        return OperatingPoint(float(tar), float(far), float(threshold))

    def at_far(self, far: float, rule: Rule = "at_most") -> OperatingPoint:
        return self.at_threshold(self._at_most(far) if rule == "at_most" else self._nearest(far))

    def eer(self) -> float:
        """The smallest max(FAR, 1 − TAR) of any threshold."""
        far = count_from(self.impostor, self._live_genuine) / len(self.impostor)
        frr = 1 - count_from(self.genuine, self._live_genuine) / len(self.genuine)
        return float(np.maximum(far, frr).min(initial=1.0))

    def auc(self) -> float:
        """The chance that a genuine pair outscores an impostor pair. Ties count half, a failed genuine pair nothing."""
        ahead = (count_from(self.impostor, self._live_genuine) + count_above(self.impostor, self._live_genuine)) / 2
        return float((1 - ahead / len(self.impostor)).sum() / len(self.genuine))

    def _at_most(self, far: float) -> float:
        """The lowest score whose FAR does not exceed `far`."""
        to_beat = barrier(self.impostor, errors_allowed(len(self.impostor), far))
        passing = [scores[len(scores) - count_above(scores, to_beat) :] for scores in (self.genuine, self.impostor)]
        return min((float(scores[0]) for scores in passing if len(scores)), default=np.inf)

    def _nearest(self, far: float) -> float:
        """insightface's rule: the nearest point of scikit-learn's thinned curve, and the highest of equally near ones.

        Only a stretch of the curve around `far` is built, and widened until nothing outside it can be nearer.
        """
        live, total = self._live_impostor, len(self.impostor)
        centre, reach = min(int(far * total), len(live)), 8
        while True:
            top, bottom = centre - reach, centre + reach
            high = barrier(live, top) if top > 0 else np.inf
            thresholds, false_accepts = self._corners(barrier(live, bottom), high)
            distance = np.abs(false_accepts / total - far)
            outside_above = far - count_from(live, high) / total if top > 0 else np.inf
            outside_below = bottom / total - far if bottom < len(live) else np.inf
            if len(distance) and distance.min() < min(outside_above, outside_below):
                return float(thresholds[distance.argmin()])
            reach *= 4

    def _corners(self, low: float, high: float) -> tuple[Floats, Floats]:
        """Ascending thresholds between the bounds that thinning keeps, and the false accepts at each.

        Thinning drops a point that is reached and left by the same step. It keeps the highest and the
        lowest score, and then the point that accepts nothing is added.
        """
        stretch = [
            scores[len(scores) - count_from(scores, low) : len(scores) - count_above(scores, high)]
            for scores in (self._live_genuine, self._live_impostor)
        ]
        thresholds = np.unique(np.concatenate(stretch))
        accepts = np.stack([count_from(self.impostor, thresholds), count_from(self.genuine, thresholds)])
        kept = np.zeros(len(thresholds), bool)
        kept[1:-1] = np.diff(accepts, 2).any(axis=0)
        kept[:1] |= low == -np.inf
        kept[-1:] |= high == np.inf
        thresholds, false_accepts = thresholds[kept], accepts[0, kept]
        if high == np.inf:
            return np.append(thresholds, np.inf), np.append(false_accepts, 0)
        return thresholds, false_accepts


def _without_failures(ascending: Floats) -> Floats:
    return ascending[len(ascending) - count_above(ascending, -np.inf) :]
