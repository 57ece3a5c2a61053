"""Similarity between templates, for lists of pairs and for whole blocks."""

from typing import Protocol

import numpy as np

from setfr.metrics.conventions import Bools, Floats, Ints

_PAIRS_AT_ONCE = 1 << 21
_MAX_CELLS = 40_000_000
_CELLS_PER_PAIR = 50  # a matrix product gives about this many scores in the time of gathering one pair's vectors
_GATHERED_AT_ONCE = 512
_LOOKUPS_AT_ONCE = 1 << 16
_FACES_AT_ONCE = 4096


class Scorer(Protocol):
    """Scores templates, given by number. Results are new arrays, with -inf for a failed template."""

    def matrix(self, rows: Ints, columns: Ints) -> Floats:
        """Every one of `rows` against every one of `columns`."""

    def pairs(self, a: Ints, b: Ints) -> Floats:
        """a[i] against b[i]."""


class CosineScorer:
    """The dot product of pooled unit vectors, (templates, d)."""

    def __init__(self, vectors: Floats, failed: Bools) -> None:
        self._vectors, self._failed = vectors, failed

    def matrix(self, rows: Ints, columns: Ints) -> Floats:
        scores = self._vectors[_as_slice(rows)] @ self._vectors[_as_slice(columns)].T
        scores[self._failed[rows]] = -np.inf
        scores[:, self._failed[columns]] = -np.inf
        return scores

    def pairs(self, a: Ints, b: Ints) -> Floats:
        scores = np.empty(len(a), np.float32)
        # Neighbouring pairs must share templates for a block of them to be dense.
        grouped = _is_sorted(a) or _is_sorted(b)
        order = None if grouped else np.argsort(a, kind="stable")
        for start in range(0, len(a), _PAIRS_AT_ONCE):
            block = slice(start, start + _PAIRS_AT_ONCE)
            chosen = block if order is None else order[block]
            scores[chosen] = self._block(a[chosen], b[chosen])
        return scores

    def _block(self, a: Ints, b: Ints) -> Floats:
        rows, row = distinct(a, len(self._vectors))
        columns, column = distinct(b, len(self._vectors))
        cells = len(rows) * len(columns)
        if cells > _CELLS_PER_PAIR * len(a):
            return self._one_by_one(a, b)
        if cells > _MAX_CELLS:
            half = len(a) // 2
            return np.concatenate([self._block(a[:half], b[:half]), self._block(a[half:], b[half:])])
        return self.matrix(rows, columns).take(row * len(columns) + column)

    def _one_by_one(self, a: Ints, b: Ints) -> Floats:
        scores = np.empty(len(a), np.float32)
        for start in range(0, len(a), _GATHERED_AT_ONCE):
            block = slice(start, start + _GATHERED_AT_ONCE)
            scores[block] = np.vecdot(self._vectors[a[block]], self._vectors[b[block]])
        scores[self._failed[a] | self._failed[b]] = -np.inf
        return scores


class BestPairScorer:
    """The highest cosine between a face of one template and a face of the other.

    `faces` is (n, d) with unit rows, sorted by template, and `lengths` is each template's number of rows.
    """

    def __init__(self, faces: Floats, lengths: Ints) -> None:
        self._faces, self._lengths = faces, lengths
        self._starts = np.cumsum(lengths) - lengths

    def matrix(self, rows: Ints, columns: Ints) -> Floats:
        return np.stack([self._against(row, columns) for row in rows])

    def pairs(self, a: Ints, b: Ints) -> Floats:
        scores = np.empty(len(a), np.float32)
        order = np.argsort(a, kind="stable")
        templates, starts = np.unique(a[order], return_index=True)
        for template, chosen in zip(templates, np.split(order, starts)[1:], strict=True):
            scores[chosen] = self._against(template, b[chosen])
        return scores

    def _against(self, template: int, others: Ints) -> Floats:
        own = self._faces[self._starts[template] :][: self._lengths[template]]
        lengths = self._lengths[others]
        offsets = np.cumsum(lengths) - lengths
        rows = np.repeat(self._starts[others] - offsets, lengths) + np.arange(lengths.sum())
        best = np.empty(len(rows), np.float32)
        for start in range(0, len(rows), _FACES_AT_ONCE):
            block = slice(start, start + _FACES_AT_ONCE)
            best[block] = (own @ self._faces[_as_slice(rows[block])].T).max(axis=0, initial=-np.inf)
        scores = np.full(len(others), -np.inf, np.float32)
        scores[lengths > 0] = np.maximum.reduceat(best, offsets[lengths > 0])
        return scores


class NormalisedScorer:
    """The mean of a score's two standard scores, each by one template's own `mean` and `deviation`."""

    def __init__(self, scorer: Scorer, mean: Floats, deviation: Floats) -> None:
        self._scorer = scorer
        self._gain, self._offset = (0.5 / deviation).astype(np.float32), (0.5 * mean / deviation).astype(np.float32)

    def matrix(self, rows: Ints, columns: Ints) -> Floats:
        scores = self._scorer.matrix(rows, columns)
        for row, template in zip(scores, rows, strict=True):
            self._normalise(row, template, columns)
        return scores

    def pairs(self, a: Ints, b: Ints) -> Floats:
        scores = self._scorer.pairs(a, b)
        for start in range(0, len(a), _LOOKUPS_AT_ONCE):
            block = slice(start, start + _LOOKUPS_AT_ONCE)
            self._normalise(scores[block], a[block], b[block])
        return scores

    def _normalise(self, scores: Floats, a: Ints, b: Ints) -> None:
        scores *= self._gain.take(a) + self._gain.take(b)
        scores -= self._offset.take(a) + self._offset.take(b)


class HeldScorer:
    """One gallery × probe matrix, computed once to serve both 1:1 and 1:N.

    `gallery` and `probes` share no template. Only a gallery template against a probe may be asked for.
    """

    def __init__(self, scorer: Scorer, gallery: Ints, probes: Ints) -> None:
        self._scores = scorer.matrix(gallery, probes)
        self._offset = np.zeros(int(max(gallery.max(), probes.max())) + 1, np.intp)  # a row's plus a column's is a cell
        self._offset[gallery] = np.arange(len(gallery)) * len(probes)
        self._offset[probes] = np.arange(len(probes))

    def matrix(self, rows: Ints, columns: Ints) -> Floats:
        row, column = self._offset[rows] // self._scores.shape[1], _as_slice(self._offset[columns])
        return self._scores[row, column] if isinstance(column, slice) else self._scores[np.ix_(row, column)]

    def pairs(self, a: Ints, b: Ints) -> Floats:
        scores = np.empty(len(a), self._scores.dtype)
        for start in range(0, len(a), _LOOKUPS_AT_ONCE):
            block = slice(start, start + _LOOKUPS_AT_ONCE)
            scores[block] = self._scores.take(self._offset.take(a[block]) + self._offset.take(b[block]))
        return scores


def distinct(values: Ints, limit: int) -> tuple[Ints, Ints]:
    """`np.unique(values, return_inverse=True)` without a sort, for values below `limit`."""
    values = values.astype(np.intp, copy=False)
    present = np.zeros(limit, bool)
    present[values] = True
    return np.flatnonzero(present), (np.cumsum(present) - 1).take(values)


def _is_sorted(values: Ints) -> bool:
    return bool((values[:-1] <= values[1:]).all())


def _as_slice(positions: Ints) -> Ints | slice:
    """Consecutive positions as a slice, which indexes without a copy."""
    if len(positions) and (np.diff(positions.astype(np.intp)) == 1).all():
        return slice(int(positions[0]), int(positions[-1]) + 1)
    return positions
