"""A quality for any encoder: how well a face like this one matched the rest of its person, among training people."""

from typing import NamedTuple

import numpy as np

from setfr.burst.arrays import Floats, label_sums, unit, whitened
from setfr.calibration.quality import SHARPNESS, LengthScale
from setfr.calibration.sample import Sample

POOR_SHARE = 0.1
_LEAST = 0.02
_FEWEST_FACES = 20


class FittedQuality(NamedTuple):
    """A linear function of a face's length, its detector score and its cosine with the mean `poor` face, cubed."""

    poor: Floats
    coefficients: Floats
    """For a constant and those three."""

    def __call__(self, embeddings: Floats, score: Floats) -> Floats:
        """`(n, d)` and `(n,)` to q, `(n,)`."""
        return np.asarray(np.clip(_signs(embeddings, score, self.poor) @ self.coefficients, _LEAST, 1) ** SHARPNESS)


def fit_quality(sample: Sample, whitening: Floats) -> FittedQuality | None:
    """Regress each face's whitened cosine with its person's other templates. None if too few people have two."""
    templates, numbers = sample.templates, sample.templates.numbers
    share, match = 1 / label_sums(templates.media), np.full(len(numbers), np.nan)
    for rows in np.split(np.arange(len(numbers)), np.flatnonzero(np.diff(sample.person[numbers])) + 1):
        own = numbers[rows] - numbers[rows[0]]
        if own.any():
            faces = whitened(templates.embeddings[rows].astype(np.float64), whitening)
            sums = ((own == np.arange(own.max() + 1)[:, None]) * share[rows]) @ faces
            match[rows] = np.vecdot(faces, unit(sums.sum(axis=0) - sums)[own])
    known = ~np.isnan(match)
    if known.sum() < _FEWEST_FACES:
        return None
    poorest = templates.embeddings[match <= np.quantile(match[known], POOR_SHARE)]
    poor = unit(poorest.astype(np.float64)).mean(axis=0)
    signs, root = _signs(templates.embeddings, templates.score, poor)[known], np.sqrt(share[known])
    # A sign that is constant here, as lengths are after normalising, could only be fitted to rounding.
    used = [0, *(i for i in (1, 2, 3) if LengthScale(np.abs(signs[:, i]).mean(), signs[:, i].std()).varies)]
    coefficients = np.zeros(signs.shape[1])
    coefficients[used] = np.linalg.lstsq(signs[:, used] * root[:, None], match[known] * root)[0]
    best = np.quantile(signs @ coefficients, 0.99)
    return FittedQuality(poor, coefficients / best) if best > 0 else None


def _signs(embeddings: Floats, score: Floats, poor: Floats) -> Floats:
    lengths = np.sqrt(np.einsum("ij,ij->i", embeddings, embeddings, dtype=np.float64))
    likeness = np.einsum("ij,j->i", embeddings, poor, dtype=np.float64) / lengths
    return np.column_stack([np.ones(len(lengths)), lengths, score, likeness])
