"""The cosine classifier over training people. It exists only while training."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from setfr.learning.sampling import Integers

SCALE = 16.0
_DECAY, _EPSILON = 0.99, 1e-8  # torch's RMSprop defaults, as for the pooling block


class Classifier:
    """One centre per person, updated by RMSprop.

    A step involves at most `per_step` people: those in the batch, and others at random. Its cost
    is then the same for 90,000 people as for `per_step`.
    """

    def __init__(self, centres: Tensor, learning_rate: float, momentum: float, per_step: int = 2048) -> None:
        self.state = {
            "centres": centres,
            "square": torch.zeros_like(centres),
            "velocity": torch.zeros_like(centres),
        }
        self._learning_rate = learning_rate
        self._momentum = momentum
        self._per_step = per_step

    def backward(self, pooled: Tensor, labels: Integers, random: np.random.Generator) -> float:
        """Back-propagate the cross-entropy of unit vectors, update the centres, return the loss."""
        count = len(self.state["centres"])
        rows: slice | Tensor = slice(None)
        if count > self._per_step:
            others = random.choice(count, max(self._per_step - len(labels), 1), replace=False)
            chosen = np.union1d(labels, others)
            labels = np.searchsorted(chosen, labels)
            rows = torch.from_numpy(chosen).to(pooled.device)
        centres = self.state["centres"][rows].detach().requires_grad_()
        logits = (pooled @ centres.T) * (SCALE / centres.norm(dim=1))
        loss = functional.cross_entropy(logits, torch.from_numpy(labels).to(pooled.device))
        torch.autograd.backward(loss)
        assert centres.grad is not None
        self._update(rows, centres.grad)
        return loss.item()

    def _update(self, rows: slice | Tensor, gradient: Tensor) -> None:
        square = self.state["square"][rows].mul_(_DECAY)
        square.addcmul_(gradient, gradient, value=1 - _DECAY)
        velocity = self.state["velocity"][rows].mul_(self._momentum)
        velocity.addcdiv_(gradient, square.sqrt().add_(_EPSILON))
        self.state["square"][rows] = square
        self.state["velocity"][rows] = velocity
        self.state["centres"][rows] -= self._learning_rate * velocity
