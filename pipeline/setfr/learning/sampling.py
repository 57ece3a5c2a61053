"""Training instances: which of a person's faces are drawn, and how many.

Equation numbers are the burstiness paper's. Draws are with replacement, so each sampler comes
down to one probability per face.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from setfr import burst
from setfr.errors import InputError
from setfr.learning.scorers import Floats

Integers = NDArray[np.int64]

_LARGEST_DYNAMIC = 4  # times the mean size; 2% of draws are cut to it


@dataclass(frozen=True)
class People:
    """Unit rows grouped by person: person p owns `faces[starts[p]:starts[p + 1]]`, never empty.

    `faces` is (rows, d) and may be a memory map. `media` is the medium of each row.
    """

    faces: Floats
    starts: Integers
    media: Integers

    def __len__(self) -> int:
        return len(self.starts) - 1

    def rows(self, person: int) -> slice:
        """The rows of one person."""
        return slice(self.starts[person], self.starts[person + 1])


@dataclass(frozen=True)
class Sampler:
    """A sampler's name and constants, as under `train` in the settings."""

    name: str = "uniform"
    lam: float = 1.0
    lambda1: float = 0.5
    lambda2: float = 2.0
    lambda3: float = 10.0
    k: int = 8
    beta: float = 0.3

    def probabilities(self, faces: Floats) -> Floats:
        """The chance of drawing each of one person's unit rows: (n, d) to (n,)."""
        weights = self._weights(np.asarray(faces, dtype=np.float64))
        total = weights.sum()
        return weights / total if total > 0 else np.full(len(faces), 1 / len(faces))

    def _weights(self, faces: Floats) -> Floats:
        if self.name == "uniform":
            return np.ones(len(faces))
        if self.name == "quickshift":  # eq. 8: a group by c^λ₁, then one of its c faces
            groups = burst.quickshift(faces, k=self.k, beta=self.beta)
            return _relative_power(np.bincount(groups)[groups].astype(float), self.lambda1 - 1)
        if self.name == "self_similarity":  # eq. 9
            return np.power(np.maximum(1 - burst.self_similarity(faces), 0), self.lambda2)
        if self.name == "gmp":  # eq. 10
            alpha = burst.gmp_weights(faces, np.ones(len(faces)), self.lam)
            return np.asarray(np.exp(self.lambda3 * (alpha - alpha.max())))
        raise InputError(f"There is no sampler {self.name!r}. Use uniform, quickshift, self_similarity or gmp.")


def _relative_power(values: Floats, exponent: float) -> Floats:
    return np.asarray((values / values.max()) ** exponent)


class Instances:
    """Draws instances for many people at once, from probabilities computed in one pass."""

    def __init__(self, people: People, sampler: Sampler, advance: Callable[[int], None] = lambda _: None) -> None:
        # Person p's cumulative probabilities run from p to p + 1, so one search serves a batch.
        self._cumulative = np.empty(len(people.faces))
        self._last = people.starts[1:] - 1
        for person in range(len(people)):
            rows = people.rows(person)
            cumulative = np.cumsum(sampler.probabilities(people.faces[rows]))
            self._cumulative[rows] = person + cumulative / cumulative[-1]
            advance(1)

    def draw(self, persons: Integers, size: int, random: np.random.Generator) -> Integers:
        """Row numbers, (len(persons), size)."""
        points = persons[:, None] + random.random((len(persons), size))
        rows = np.searchsorted(self._cumulative, points, side="right")
        return np.minimum(rows, self._last[persons, None])


def dynamic_size(mean: int, random: np.random.Generator) -> int:
    """A template size from the WFPN paper's exponential law, of about this mean.

    Sizes start at two, since one face leaves nothing to weigh.
    """
    return min(2 + round(random.exponential(mean - 2)), _LARGEST_DYNAMIC * mean)
