"""Burstiness read from the Gram matrix K = XXᵀ. Rows are scaled to unit length first."""

import numpy as np
from numpy.typing import ArrayLike

from setfr.burst.arrays import Floats, as_unit_rows, gram

SINKHORN_ROUNDS = 10
SINKHORN_DAMPING = 0.3


def self_similarity(faces: ArrayLike) -> Floats:
    """S = K1/n, each face's mean cosine with its template: `(..., n, d)` to `(..., n)` in [-1, 1]."""
    rows = as_unit_rows(faces)
    return np.asarray(np.clip((rows @ rows.mean(axis=-2)[..., None])[..., 0], -1, 1))


def burst_degree(faces: ArrayLike) -> Floats:
    """The mean of K, diagonal included: `(..., n, d)` to `(...)`. One face, or copies of it, give 1."""
    centre = as_unit_rows(faces).mean(axis=-2)
    return np.asarray(np.minimum(np.vecdot(centre, centre), 1))


def democratic_weights(faces: ArrayLike) -> Floats:
    """Sinkhorn weights under which each face adds about as much to wᵀ max(K, 0) w as any other.

    `faces` is `(..., n, d)` and the result `(..., n)`, all positive.
    """
    similarity = gram(as_unit_rows(faces).astype(np.float32))
    np.maximum(similarity, 0, out=similarity)
    weights = np.ones(similarity.shape[:-1], np.float32)
    for _ in range(SINKHORN_ROUNDS):
        weights /= (weights * (similarity @ weights[..., None])[..., 0]) ** SINKHORN_DAMPING
    return weights.astype(np.float64)
