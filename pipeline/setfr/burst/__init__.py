"""Burst detection on plain arrays: one template `(n, d)` or a stack of equal-sized ones."""

from setfr.burst.gmp import gmp_weights
from setfr.burst.groups import quickshift
from setfr.burst.similarity import burst_degree, democratic_weights, self_similarity

__all__ = ["burst_degree", "democratic_weights", "gmp_weights", "quickshift", "self_similarity"]
