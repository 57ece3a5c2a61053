"""95% intervals of a rate, and of the paired difference of two.

The bootstrap alone is too sure of itself where errors are few: with none, every replicate gives 100%. So an interval
also holds Wilson's, and allows for a kind of person that is too rare to have been among those tested.
`benchmarks/interval_coverage.py` measures how often it holds the truth.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

from setfr.metrics.conventions import Floats, Ints

Bounds = tuple[float, float]
MISSED = 0.05


class Evidence(NamedTuple):
    """What a rate rests on: `trials`, the `people` that they come from, and the `effective` number of those."""

    trials: float
    people: float
    effective: float

    @classmethod
    def of(cls, person: Ints) -> Self:
        """From each trial's person. Unequal people say as much as (Σn)² / Σn² equal ones would (Kish)."""
        each = np.bincount(person).astype(np.float64)
        return cls(len(person), int(np.count_nonzero(each)), float(each.sum() ** 2 / (each @ each)))


@dataclass(frozen=True)
class Rate:
    """A share, and its value in each bootstrap replicate. It has an interval only if it is `supported`."""

    value: float
    replicates: Floats
    evidence: Evidence
    supported: bool = True


def interval(rate: Rate) -> Bounds | None:
    """None if the rate is unsupported, or over half of its replicates have no value."""
    if (seen := _from_the_seen(rate)) is None:
        return None
    unseen = _missable(rate.evidence.effective)
    below = math.hypot(rate.value - seen[0], unseen * rate.value)
    above = math.hypot(seen[1] - rate.value, unseen * (1 - rate.value))
    return max(rate.value - below, 0.0), min(rate.value + above, 1.0)


def difference_interval(rate: Rate, base: Rate, comparisons: int = 1) -> Bounds | None:
    """Of `rate` less `base`, whose replicates draw the same people. It holds for all of so many `comparisons` at once.

    The two rates' own margins are joined by their correlation (Newcombe), and widened as Bonferroni's rule asks.
    """
    own, other, gaps = _from_the_seen(rate), _from_the_seen(base), _valid(rate.replicates - base.replicates)
    if own is None or other is None or gaps is None:
        return None
    spreads = float(np.nanstd(rate.replicates)), float(np.nanstd(base.replicates))
    alike = (spreads[0] ** 2 + spreads[1] ** 2 - gaps.var()) / (2 * math.prod(spreads)) if min(spreads) > 1e-9 else 0

    def joined(first: float, second: float) -> float:
        return math.sqrt(max(first**2 + second**2 - 2 * alike * first * second, 0))

    gap, (low, high), unseen = rate.value - base.value, _central(gaps), _missable(rate.evidence.people)
    wider = _quantile(rate, MISSED / comparisons) / _quantile(rate, MISSED)
    below = wider * max(joined(rate.value - own[0], other[1] - base.value), gap - low)
    above = wider * max(joined(own[1] - rate.value, base.value - other[0]), high - gap)
    # Either may fail altogether on people of a kind that was not met. And a gap may come from a few people, of whom
    # those with the most pairs were not met: then it is larger than it looks.
    heavy = _missable(rate.evidence.effective)
    below = math.hypot(below, heavy * base.value) if gap <= 0 else max(below, unseen * base.value)
    above = math.hypot(above, heavy * rate.value) if gap >= 0 else max(above, unseen * rate.value)
    return max(gap - below, -1.0), min(gap + above, 1.0)


def _from_the_seen(rate: Rate) -> Bounds | None:
    """Holds the replicates' central 95%, and Wilson's interval for as many independent trials as would vary so."""
    replicates = _valid(rate.replicates)
    if replicates is None or not rate.supported:
        return None
    share, variance, z = rate.value, float(replicates.var()), _quantile(rate, MISSED)
    trials = min(share * (1 - share) / variance if 0 < share < 1 and variance else math.inf, rate.evidence.trials)
    centre = (share + z**2 / (2 * trials)) / (1 + z**2 / trials)
    margin = z * math.sqrt(share * (1 - share) / trials + z**2 / (4 * trials**2)) / (1 + z**2 / trials)
    low, high = _central(replicates)
    return max(min(low, centre - margin, share), 0.0), min(max(high, centre + margin, share), 1.0)


def _valid(replicates: Floats) -> Floats | None:
    valid = replicates[~np.isnan(replicates)]
    return valid if len(valid) and 2 * len(valid) >= len(replicates) else None


def _central(replicates: Floats) -> Bounds:
    low, high = np.quantile(replicates, [MISSED / 2, 1 - MISSED / 2])
    return float(low), float(high)


def _missable(draws: float) -> float:
    """The largest share that so many draws miss altogether one time in twenty: about 3 / draws."""
    return float(1 - MISSED ** (1 / draws))


def _quantile(rate: Rate, missed: float) -> float:
    """Student's two-sided t, by the first term of its expansion about the normal's."""
    z = NormalDist().inv_cdf(1 - missed / 2)
    return z + (z**3 + z) / (4 * max(rate.evidence.effective - 1, 1))
