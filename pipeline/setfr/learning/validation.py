"""Validation on held-out people, who have no centre in the classifier.

Each person's faces are split in two. An instance from one half must pick out the instance from
the other half among those of all held-out people. The split is by medium where a person has
several, because a burst on both sides would reward the very bias that pooling should remove.
"""

import numpy as np
import torch
from torch.nn import functional

from setfr.learning.blocks import SetEncoder
from setfr.learning.classifier import SCALE
from setfr.learning.sampling import Integers, People

_MOST_PEOPLE = 500
_PAIRS = 1000  # people times rounds


def hold_out(people: People, share: float, random: np.random.Generator) -> Integers:
    """About `share` of the people, each with two faces or more; none if there are too few."""
    eligible = np.flatnonzero(np.diff(people.starts) >= 2)
    count = min(max(round(share * len(people)), 2), _MOST_PEOPLE, len(eligible) // 2)
    if share == 0 or count < 2:
        return np.empty(0, dtype=np.int64)
    return np.sort(random.choice(eligible, count, replace=False))


def instance_pairs(people: People, persons: Integers, size: int, random: np.random.Generator) -> Integers:
    """Rows for (rounds, 2, persons, size) instances, drawn uniformly whatever the sampler."""
    rounds = max(_PAIRS // len(persons), 1)
    rows = np.empty((rounds, 2, len(persons), size), dtype=np.int64)
    for column, person in enumerate(persons):
        _, units = np.unique(people.media[people.rows(person)], return_inverse=True)
        if units.max() == 0:
            units = np.arange(len(units))
        for pair in rows:
            sides = random.permutation(units.max() + 1)[units] % 2
            for side in (0, 1):
                drawn = random.choice(np.flatnonzero(sides == side), size)
                pair[side, column] = people.starts[person] + drawn
    return rows


@torch.no_grad()
def validation_loss(model: SetEncoder, instances: torch.Tensor) -> float:
    """Mean cross-entropy of matching halves; `instances` is (rounds, 2, persons, size, d)."""
    model.eval()
    pooled = model(instances)
    model.train()
    logits = SCALE * pooled[:, 0] @ pooled[:, 1].transpose(-1, -2)
    return -functional.log_softmax(logits, -1).diagonal(dim1=-2, dim2=-1).mean().item()
