"""One picture in two places. Embeddings propose the pairs, and pixels decide where there are any."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from setfr.audit.faces import Faces
from setfr.audit.neighbours import nearest_earlier
from setfr.audit.pixels import Crops, difference
from setfr.burst.arrays import Floats, Ints
from setfr.metrics.conventions import Bools

Matters = Callable[[Ints, Ints], Bools]
"""Whether a picture that these two templates share is a fault."""

MOST_LOOKED_AT = 3000
_IDENTICAL = 1e-4  # 1 - cosine. Other batches and precisions move an embedding by less.
_WORTH_A_LOOK = 0.75
_SHARE_OF_GENUINE = 0.15
_SAMPLED_PEOPLE = 300
_NEIGHBOURS = 3
_APART = 10
_PAIRS_AT_ONCE = 200
_COPIES = pl.Schema({"at": pl.Int64, "other_at": pl.Int64, "score": pl.Float64, "evidence": pl.String})


class Scale(NamedTuple):
    """The distances within which a copy lies, and a nearby frame of a video."""

    copy: float
    frame: float

    def is_copy(self, distance: float, neighbours: Floats) -> bool:
        """`neighbours` are the distances to the nearest third faces.

        The next frame can be as near as a copy. But frames come in runs, among which a copy has to stand apart.
        """
        near = neighbours[neighbours < self.frame]
        in_run = len(near) == _NEIGHBOURS or (near > self.copy).any()
        return distance <= self.copy and not (in_run and distance * _APART > near.min())


_PIXELS = Scale(0.03, 0.3)
_EMBEDDINGS = Scale(0.05, 0.1)


def find_copies(faces: Faces, matters: Matters, crops: Crops | None) -> tuple[pl.DataFrame, int]:
    """The row `at` which a copy is, the earlier `other_at`, their cosine as `score`, and the `evidence`.

    Also how many pairs there were beyond those whose pixels are looked at.
    """
    template, scale = faces.table["template"].to_numpy(), _embedding_scale(faces)

    def allowed(a: Ints, b: Ints, cosine: Floats) -> Bools:
        kept = (faces.medium[a] != faces.medium[b]) | (1 - cosine < _IDENTICAL)
        kept[kept] = matters(template[a[kept]], template[b[kept]])
        return np.asarray(kept)

    later, earlier, cosines = nearest_earlier(faces, _WORTH_A_LOOK if crops else 1 - scale.copy, allowed)
    order = np.argsort(-cosines, kind="stable")
    pairs, cosines = np.column_stack([later, earlier])[order], cosines[order].clip(max=1)
    identical = int((1 - cosines < _IDENTICAL).sum())
    evidence: list[str | None] = ["identical"] * identical
    looks = _by_pixels(faces, pairs[identical : identical + MOST_LOOKED_AT], crops) if crops else iter(())
    for pair, distance in zip(pairs[identical:], 1 - cosines[identical:], strict=True):
        if (same := next(looks, None)) is not None:
            evidence.append("pixels" if same else None)
        else:
            same = distance <= scale.copy and scale.is_copy(distance, _thirds(faces, pair)[1])
            evidence.append("embeddings" if same else None)
    copies = pl.DataFrame([*pairs.T, cosines, evidence], schema=_COPIES, orient="col").drop_nulls()
    return copies, max(len(pairs) - identical - MOST_LOOKED_AT, 0) if crops else 0


def _embedding_scale(faces: Faces) -> Scale:
    """Narrowed for an encoder that puts all of a person's pictures close together."""
    distances = []
    for rows in list(faces.rows_of.values())[:: len(faces.rows_of) // _SAMPLED_PEOPLE + 1]:
        rows = rows[np.unique(faces.medium[rows], return_index=True)[1]]
        distances.append(1 - np.vecdot(faces[rows[1:]], faces[rows[:-1]]))
    genuine = np.concatenate(distances)
    genuine = genuine[genuine >= _IDENTICAL]
    narrowed = min(_SHARE_OF_GENUINE * float(np.median(genuine)) / _EMBEDDINGS.copy, 1) if len(genuine) else 1
    return Scale(max(narrowed * _EMBEDDINGS.copy, _IDENTICAL), narrowed * _EMBEDDINGS.frame)


def _thirds(faces: Faces, pair: Ints) -> tuple[Ints, Floats]:
    """The rows of its people that are nearest to either of a pair and identical to neither, and how near."""
    rows = np.concatenate([faces.rows_of[person] for person in np.unique(faces.person[pair])])
    distances = 1 - (faces[rows] @ faces[pair].T).max(axis=1)
    order = np.argsort(distances)
    nearest = order[distances[order] >= _IDENTICAL][:_NEIGHBOURS]
    return rows[nearest], distances[nearest]


def _by_pixels(faces: Faces, pairs: Ints, crops: Crops) -> Iterator[bool | None]:
    """Whether each pair is one picture. None where a file cannot be read."""
    face = faces.table["face"].to_numpy()
    for start in range(0, len(pairs), _PAIRS_AT_ONCE):
        some = pairs[start : start + _PAIRS_AT_ONCE]
        read = crops(face[some].ravel().tolist())
        for pair, one, other in zip(some, read[::2], read[1::2], strict=True):
            if one is None or other is None:
                yield None
            elif (distance := difference(one, other)) > _PIXELS.copy:
                yield False
            else:
                rows, distances = _thirds(faces, pair)
                alike = face[rows[1 - distances >= _WORTH_A_LOOK]].tolist()
                thirds = (crop for crop in crops(alike) if crop is not None)
                nearest = [min(difference(one, third), difference(other, third)) for third in thirds]
                yield _PIXELS.is_copy(distance, np.array(nearest))
