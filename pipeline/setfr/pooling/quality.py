"""Face quality from the length of the embedding."""

import numpy as np

from setfr.burst.arrays import Floats

CONSTANT_SPREAD = 1e-3  # of the mean; normalised rows stored in half precision vary by less


def lengths_vary(mean: float, deviation: float) -> bool:
    """Whether lengths with these statistics say anything about quality."""
    return deviation > CONSTANT_SPREAD * mean


def norm_quality(lengths: Floats, mean: float, deviation: float) -> Floats:
    """clip(z/6 + 0.5, 0.02, 1) of the lengths' standard score z; 1 if lengths are constant."""
    if not lengths_vary(mean, deviation):
        return np.ones(lengths.shape)
    return np.clip((lengths.astype(np.float64) - mean) / deviation / 6 + 0.5, 0.02, 1)
