"""The bursty subset: IJBC-BS, on any dataset."""

import numpy as np

from setfr.metrics.conventions import Bools, Floats, Ints


def burstiest(degree: Floats, eligible: Bools, count: int) -> Ints:
    """Up to `count` eligible templates, highest burst degree first. Of equal ones, the earlier is taken."""
    candidates = np.flatnonzero(eligible & ~np.isnan(degree))
    return candidates[np.argsort(-degree[candidates], kind="stable")[:count]]
