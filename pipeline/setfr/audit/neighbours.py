"""Each face's nearest other, without comparing all pairs of a large dataset."""

from collections.abc import Callable, Iterator

import numpy as np

from setfr.audit.faces import Faces, grouped
from setfr.burst.arrays import Floats, Ints, unit
from setfr.metrics.conventions import Bools

Allowed = Callable[[Ints, Ints, Floats], Bools]
"""Which of these pairs of rows, with these cosines, are wanted."""

ALL_PAIRS_UP_TO = 20_000
_FACES_A_CELL = 300
_CELL_DIMENSIONS = 128
_ROWS_AT_ONCE = 256


def nearest_earlier(faces: Faces, least: float, allowed: Allowed) -> tuple[Ints, Ints, Floats]:
    """The rows that have an `allowed` earlier row at a cosine of `least` or more, the nearest such, and the cosine."""
    partner, cosine = np.full(len(faces), -1), np.full(len(faces), -np.inf)
    for rows in _groups(faces):
        vectors = faces[rows]
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            stop = start + _ROWS_AT_ONCE
            scores = vectors[start:stop] @ vectors[:stop].T
            i, j = np.divmod(np.flatnonzero(scores >= least), scores.shape[1])
            a, b, score = rows[start + i], rows[j], scores[i, j]
            kept = np.flatnonzero((b < a) & (score > cosine[a]))
            kept = kept[allowed(a[kept], b[kept], score[kept])]
            kept = kept[np.argsort(-score[kept], kind="stable")]
            best = kept[np.unique(a[kept], return_index=True)[1]]
            partner[a[best]], cosine[a[best]] = b[best], score[best]
    found = np.flatnonzero(partner >= 0)
    return found, partner[found], cosine[found]


def _groups(faces: Faces) -> Iterator[Ints]:
    """Ascending rows to compare with each other: all, or else each person's and each cell's.

    A face is in the cells of the two nearest of some evenly drawn faces, by their first dimensions. Equal faces
    always share one.
    """
    if len(faces) <= ALL_PAIRS_UP_TO:
        yield np.arange(len(faces))
        return
    yield from faces.rows_of.values()
    anchors, cells = unit(faces[::_FACES_A_CELL][:, :_CELL_DIMENSIONS]), np.empty((len(faces), 2), np.int32)
    for start in range(0, len(faces), _ROWS_AT_ONCE):
        block = slice(start, start + _ROWS_AT_ONCE)
        scores = faces[block][:, :_CELL_DIMENSIONS] @ anchors.T
        cells[block, 0] = scores.argmax(axis=1)
        scores[np.arange(len(scores)), cells[block, 0]] = -np.inf
        cells[block, 1] = scores.argmax(axis=1)
    yield from (places // 2 for places in grouped(cells.ravel()))
