"""Generalized max pooling."""

import math

import numpy as np
from numpy.typing import ArrayLike

from setfr.burst.arrays import Floats, as_unit_rows, gram
from setfr.errors import InputError

NEGLIGIBLE_LAMBDA = 1e-9  # below this, K + λI is singular to rounding whenever faces repeat
RANK_TOLERANCE = 1e-6  # of the largest singular value; smaller ones are float32 rounding


def gmp_weights(faces: ArrayLike, target: ArrayLike = 1.0, lam: float = 1.0) -> Floats:
    """Weights that make the pooled vector about as similar to each face as `target` asks.

    `faces` is `(..., n, d)`, scaled to unit rows, and `target` is `(..., n)` or one number. Solves
    (K + λI)α = target in float64; λ = 0 means the pseudo-inverse. Weights can be negative.
    """
    if not (math.isfinite(lam) and lam >= 0):
        raise InputError(f"lam is {lam}. Give a number that is 0 or more.")
    rows = as_unit_rows(faces)
    try:
        wanted = np.broadcast_to(np.asarray(target, np.float64), rows.shape[:-1])[..., None]
    except ValueError as error:
        raise InputError(f"target needs one number per face, shaped {rows.shape[:-1]}.") from error
    if not np.isfinite(wanted).all():
        raise InputError("target holds NaN or infinity. Give one number per face.")

    if lam < NEGLIGIBLE_LAMBDA:
        return _pseudo_inverse(rows, wanted)[..., 0]
    count, dim = rows.shape[-2:]
    if count <= dim:
        return _ridge(gram(rows), lam, wanted)[..., 0]
    # Woodbury's identity gives the same weights from a d×d system.
    columns = rows.swapaxes(-1, -2)
    return ((wanted - rows @ _ridge(gram(columns), lam, columns @ wanted)) / lam)[..., 0]


def _ridge(matrix: Floats, lam: float, right: Floats) -> Floats:
    """(matrix + λI)⁻¹ right. Overwrites `matrix`."""
    diagonal = np.arange(matrix.shape[-1])
    matrix[..., diagonal, diagonal] += lam
    return np.linalg.solve(matrix, right)


def _pseudo_inverse(rows: Floats, right: Floats) -> Floats:
    """K⁺ right, from the singular vectors of X so that K is never formed."""
    basis, values, _ = np.linalg.svd(rows, full_matrices=False)
    inverse = np.where(values > RANK_TOLERANCE * values[..., :1], values, np.inf) ** -2.0
    return np.asarray(basis @ (inverse[..., None] * (basis.swapaxes(-1, -2) @ right)))
