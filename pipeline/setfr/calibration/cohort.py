"""How each template scores against its nearest training templates, by which its scores are normalised."""

from typing import NamedTuple

import numpy as np

from setfr.burst.arrays import Floats
from setfr.errors import InputError

NEAREST = 50
FEWEST = 10
_TEMPLATES_AT_ONCE = 2048
_LEAST_DEVIATION = 1e-4


class CohortScale(NamedTuple):
    """For each template, the mean and deviation of its highest cosines with the cohort."""

    mean: Floats
    deviation: Floats


def cohort_scale(vectors: Floats, cohort: Floats) -> CohortScale:
    """`vectors` is `(templates, d)`, and `cohort` the training templates, pooled alike. Failed ones are zero."""
    cohort = cohort[cohort.any(axis=1)]
    if len(cohort) < FEWEST:
        raise InputError(
            f"aggregate.cohort=true: the training people give {len(cohort)} templates, and it needs {FEWEST}. "
            "Add training people, or set aggregate.cohort=false."
        )
    count, scale = min(NEAREST, len(cohort)), CohortScale(*np.empty((2, len(vectors)), np.float32))
    for start in range(0, len(vectors), _TEMPLATES_AT_ONCE):
        block = slice(start, start + _TEMPLATES_AT_ONCE)
        highest = np.partition(vectors[block] @ cohort.T, -count, axis=1)[:, -count:]
        scale.mean[block] = highest.mean(axis=1)
        scale.deviation[block] = np.maximum(highest.std(axis=1), _LEAST_DEVIATION)
    return scale
