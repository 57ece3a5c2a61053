"""Drawing subjects with replacement, and counting comparisons under all the draws at once."""

import numpy as np

from setfr.metrics.conventions import Bools, Floats, Ints, count_above, count_from
from setfr.metrics.scoring import distinct

_RUN = 128  # comparisons between two stored running totals
_RUNS_AT_ONCE = 8  # few enough to stay in the processor's cache
_PAIRS_AT_ONCE = 1 << 19
_CELLS_PER_PAIR = 16


class Resampling:
    """How often each subject is drawn in each replicate.

    A comparison is given as two arrays of subjects. It counts as often as the product of their draws,
    or as the subject's own draws where the two are one person.
    """

    def __init__(self, subjects: int, replicates: int, seed: int) -> None:
        self.replicates = replicates
        drawn = np.random.default_rng(seed).integers(subjects, size=(replicates, subjects))
        counts = np.ones((subjects + 2, replicates), np.int64)
        for replicate, people in enumerate(drawn):
            counts[:subjects, replicate] = np.bincount(people, minlength=subjects)
        self.once, self.never = subjects, subjects + 1  # two extra rows: a neutral partner, and padding
        counts[self.never] = 0
        self.counts = counts.astype(np.min_scalar_type(int(counts.max(initial=1)) ** 2))  # (subjects + 2, replicates)

    def partner(self, first: Ints, second: Ints) -> Ints:
        """`second`, with the neutral row where it is the same person as `first`."""
        return np.where(first == second, self.once, second)

    def weights(self, first: Ints, second: Ints, replicate: int) -> Ints:
        """How often each comparison counts in one replicate."""
        return self.counts[first, replicate] * self.counts[self.partner(first, second), replicate]

    def in_runs(self, subjects: Ints) -> Ints:
        """Padded, always by at least one place, and shaped (runs, _RUN)."""
        padding = np.full(_RUN - len(subjects) % _RUN, self.never, subjects.dtype)
        return np.concatenate([subjects, padding]).reshape(-1, _RUN)

    def run_totals(self, first: Ints, partner: Ints) -> Ints:
        """The weight of each run in each replicate, (runs, replicates), from two results of `in_runs`."""
        narrow = np.min_scalar_type(np.iinfo(self.counts.dtype).max * _RUN)
        totals = np.empty((len(first), self.replicates), narrow)
        for start in range(0, len(first), _RUNS_AT_ONCE):
            block = slice(start, start + _RUNS_AT_ONCE)
            weights = self.counts.take(first[block].T, axis=0)
            weights *= self.counts.take(partner[block].T, axis=0)
            weights.sum(axis=0, dtype=narrow, out=totals[block])
        return totals

    def total(self, subject: Ints, a: Ints, b: Ints, kept: Bools) -> Ints:
        """The weight in each replicate of the kept pairs of templates. `subject` is indexed by template.

        Where pairs are dense this is the quadratic form wᵀCw, with C the pairs of each two subjects.
        """
        total = np.zeros(self.replicates, np.int64)
        width = len(self.counts)
        exact_in_float32 = int(self.counts.max(initial=0)) * _PAIRS_AT_ONCE <= 1 << 24
        counts = self.counts.astype(np.float32 if exact_in_float32 else np.float64)
        for start in range(0, len(a), _PAIRS_AT_ONCE):
            block = slice(start, start + _PAIRS_AT_ONCE)
            chosen = np.flatnonzero(kept[block])
            first, second = subject.take(a[block].take(chosen)), subject.take(b[block].take(chosen))
            partner = self.partner(first, second)
            rows, row = distinct(first, width)
            if len(rows) * width <= _CELLS_PER_PAIR * len(first):
                between = np.bincount(row * width + partner, minlength=len(rows) * width).reshape(-1, width)
                total += ((between.astype(counts.dtype) @ counts).astype(np.int64) * self.counts[rows]).sum(axis=0)
            else:
                total += self.run_totals(self.in_runs(first), self.in_runs(partner)).sum(axis=0, dtype=np.int64)
        return total


class Ranking:
    """Scored comparisons from the highest down, with their running weight in every replicate.

    Arguments and results are shaped (replicates,): each replicate asks its own question.
    """

    def __init__(self, scores: Floats, first: Ints, second: Ints, resampling: Resampling) -> None:
        order = np.argsort(scores)
        self._ascending, self._counts = scores.take(order), resampling.counts
        self._first = resampling.in_runs(first.take(order)[::-1])
        self._partner = resampling.in_runs(resampling.partner(first, second).take(order)[::-1])
        self._before = np.zeros((len(self._first) + 1, resampling.replicates), np.int64)
        self._before[1:] = resampling.run_totals(self._first, self._partner)
        np.cumsum(self._before, axis=0, out=self._before)
        self._replicate = np.arange(resampling.replicates)
        self.total: Ints = self._before[-1]

    def weight_above(self, thresholds: Floats) -> Ints:
        return self._weight_of_first(count_above(self._ascending, thresholds))

    def weight_from(self, thresholds: Floats) -> Ints:
        return self._weight_of_first(count_from(self._ascending, thresholds))

    def barrier(self, allowed: Ints) -> Floats:
        """The score to beat so that a weight of at most `allowed` passes; -inf if all may."""
        run = (self._before[1:-1] <= allowed).sum(axis=0)
        passing = run * _RUN + (self._running(run)[:, 1:] <= allowed[:, None]).sum(axis=1)
        to_beat = np.full(len(allowed), -np.inf, self._ascending.dtype)
        inside = passing < len(self._ascending)
        to_beat[inside] = self._ascending[-1 - passing[inside]]
        return to_beat

    def _weight_of_first(self, count: Ints) -> Ints:
        return self._running(count // _RUN)[self._replicate, count % _RUN]

    def _running(self, run: Ints) -> Ints:
        """The weight before each place of one run per replicate, and after its last: (replicates, _RUN + 1)."""
        replicate = self._replicate[:, None]
        weights = self._counts[self._first[run], replicate] * self._counts[self._partner[run], replicate]
        return np.column_stack([self._before[run, self._replicate], weights]).cumsum(axis=1)
