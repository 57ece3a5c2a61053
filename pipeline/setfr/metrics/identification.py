"""1:N metrics: probes searched in one gallery."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from setfr.metrics.conventions import Bools, Floats, Ints, Rule, barrier, errors_allowed
from setfr.metrics.scoring import Scorer

_BLOCK_CELLS = 1 << 22


@dataclass(frozen=True)
class Outcomes:
    """What each probe's search gave, all shaped (probes,).

    `rank` is one more than the number of other people's templates that score at least as high as the
    best mate, and inf where there is no mate or it failed. `top` is the highest score in the gallery.
    """

    mated: Bools
    rank: Floats
    top: Floats

    def select(self, kept: Bools) -> "Outcomes":
        return Outcomes(self.mated[kept], self.rank[kept], self.top[kept])

    def rank_rate(self, rank: int) -> float:
        """The share of mated probes found within `rank`."""
        return float(np.mean(self.rank[self.mated] <= rank))

    def first_place_scores(self) -> Floats:
        """For each mated probe, its mate's score if that is first, else -inf."""
        return np.where(self.rank == 1, self.top, -np.inf)[self.mated]

    def tpir(self, fpir: float, rule: Rule = "at_most") -> tuple[float, float]:
        """The share of mated probes whose mate is first and strictly above the threshold, and that threshold."""
        return self.tpirs([fpir], rule)[0]

    def tpirs(self, fpirs: Iterable[float], rule: Rule = "at_most") -> list[tuple[float, float]]:
        strangers, first = np.sort(self.top[~self.mated]), self.first_place_scores()
        thresholds = (barrier(strangers, int(alarms_allowed(np.asarray(len(strangers)), fpir, rule))) for fpir in fpirs)
        return [(float(np.mean(first > threshold)), threshold) for threshold in thresholds]


def alarms_allowed(strangers: Ints, fpir: float, rule: Rule) -> Ints:
    """How many non-mated probes may pass. insightface, whose rule is `nearest`, allows one fewer."""
    allowed = errors_allowed(strangers, fpir)
    return allowed if rule == "at_most" else np.maximum(allowed - 1, 0)


def score_blocks(scorer: Scorer, gallery: Ints, probes: Ints) -> Iterator[tuple[slice, Floats]]:
    """A few probes at a time: which they are, and their scores, shaped (gallery, those probes)."""
    width = max(512, _BLOCK_CELLS // len(gallery))
    for start in range(0, len(probes), width):
        block = slice(start, start + width)
        yield block, scorer.matrix(gallery, probes[block])


def search(scorer: Scorer, gallery: Ints, probes: Ints, subject: Ints) -> Outcomes:
    """Search for the templates `probes` among the templates `gallery`. `subject` is indexed by template."""
    mated = np.isin(subject[probes], subject[gallery])
    rank, top = np.full(len(probes), np.inf), np.empty(len(probes))
    for block, scores in score_blocks(scorer, gallery, probes):
        rows, columns = _mates(subject[gallery], subject[probes[block]])
        mate = np.full(scores.shape[1], -np.inf, scores.dtype)
        np.maximum.at(mate, columns, scores[rows, columns])
        scores[rows, columns] = -np.inf
        rival = scores.max(axis=0)
        top[block] = np.maximum(mate, rival)
        # Most mates come first, so rivals are counted only for the others.
        beaten = np.flatnonzero((mate <= rival) & (mate > -np.inf))
        rank[block][mate > rival] = 1
        rank[block][beaten] = 1 + (scores.take(beaten, axis=1) >= mate[beaten]).sum(axis=0)
    return Outcomes(mated, rank, top)


def _mates(gallery_subject: Ints, probe_subject: Ints) -> tuple[Ints, Ints]:
    """The gallery and probe positions of every couple with equal subjects."""
    order = np.argsort(gallery_subject, kind="stable")
    first = np.searchsorted(gallery_subject[order], probe_subject, "left")
    count = np.searchsorted(gallery_subject[order], probe_subject, "right") - first
    columns = np.repeat(np.arange(len(probe_subject)), count)
    nth = np.arange(len(columns)) - (np.cumsum(count) - count)[columns]
    return order[first[columns] + nth], columns
