"""Pooling blocks as torch modules. `scorers` holds the same equations in NumPy, for inference.

Features are (..., n, d). An optional boolean `mask`, (..., n), is true for real members, so that
sets of different sizes can share a padded batch. Every set needs at least one real member.
"""

from collections.abc import Callable
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from setfr.errors import InputError
from setfr.learning.scorers import VARIANCE_FLOOR


def _weighted_sum(weights: Tensor, features: Tensor) -> Tensor:
    return (weights.unsqueeze(-2) @ features).squeeze(-2)


def _softmax(scores: Tensor, mask: Tensor) -> Tensor:
    return scores.masked_fill(~mask, -torch.inf).softmax(-1)


class Pooling(nn.Module):
    """A weighted sum over a set, (..., n, d) to (..., d). Subclasses supply the weights."""

    def forward(self, features: Tensor, mask: Tensor | None = None) -> Tensor:
        """The weighted sum of each set; not normalised."""
        features, mask = self._checked(features, mask)
        return _weighted_sum(self._weights(features, mask), features)

    def weights(self, features: Tensor, mask: Tensor | None = None) -> Tensor:
        """The weight of each member, (..., n); zero for padding."""
        return self._weights(*self._checked(features, mask))

    def _weights(self, features: Tensor, mask: Tensor) -> Tensor:
        raise NotImplementedError

    @staticmethod
    def _checked(features: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor]:
        if features.ndim < 2 or features.shape[-2] == 0:
            raise InputError(
                f"features has shape {tuple(features.shape)}. Give (..., n, d): sets of at least one member."
            )
        if mask is None:
            return features, features.new_ones(features.shape[:-1], dtype=torch.bool)
        if mask.dtype != torch.bool or mask.shape != features.shape[:-1]:
            raise InputError(
                f"mask is {mask.dtype} of shape {tuple(mask.shape)}. "
                f"Give booleans of shape {tuple(features.shape[:-1])}, true for real members."
            )
        if not mask.any(-1).all():
            raise InputError("mask leaves a set with no member. Leave that set out of the batch.")
        return features.masked_fill(~mask.unsqueeze(-1), 0), mask


class Attention(Pooling):
    """Sigmoid attention, equation 1 of the burstiness paper. Starts as the mean."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.query = nn.Parameter(torch.zeros(dim))

    def _weights(self, features: Tensor, mask: Tensor) -> Tensor:
        return torch.sigmoid(features @ self.query) * mask


class NAN(Pooling):
    """Two softmax attention blocks; the second query is tanh(Wr + b) of the first result r.

    Starts as the mean.
    """

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.query = nn.Parameter(torch.zeros(dim))
        self.transfer = nn.Parameter(torch.zeros(dim, dim))
        self.bias = nn.Parameter(torch.zeros(dim))

    def _weights(self, features: Tensor, mask: Tensor) -> Tensor:
        first = _weighted_sum(_softmax(features @ self.query, mask), features)
        query = torch.tanh(first @ self.transfer.T + self.bias)
        return _softmax((features @ query.unsqueeze(-1)).squeeze(-1), mask)


class MCN(Pooling):
    """Multicolumn weights: a face's own quality times its worth beside the set's weighted mean.

    Starts as the mean.
    """

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.visual = nn.Parameter(torch.zeros(dim))
        self.content = nn.Parameter(torch.zeros(2, dim))  # rows: for the mean, for the face

    def _weights(self, features: Tensor, mask: Tensor) -> Tensor:
        logits = features @ self.visual
        # a / Σa through logarithms, which survives every sigmoid underflowing.
        mean = _weighted_sum(_softmax(functional.logsigmoid(logits), mask), features)
        content = (mean @ self.content[0]).unsqueeze(-1) + features @ self.content[1]
        return torch.sigmoid(logits) * torch.sigmoid(content) * mask


class WFPN(Pooling):
    """The weighted feature pooling network's predictor and fusion: (..., n, dim) to (..., dim).

    Members may be features or per-clip logits. Each is scored by layers of 128, 8 and 1 units,
    and a softmax over the set gives the weights. With `normalize`, the predictor sees each set
    standardised by its own mean and deviation per dimension; the sum is always of the raw input.
    """

    def __init__(self, dim: int, *, normalize: bool = False, dropout: float = 0.25) -> None:
        super().__init__()
        self.normalize = normalize
        self.first = nn.Linear(dim, 128)
        self.second = nn.Linear(128, 8)
        self.score = nn.Linear(8, 1, bias=False)  # a softmax cancels any bias
        self.dropout = nn.Dropout(dropout)

    def _weights(self, features: Tensor, mask: Tensor) -> Tensor:
        if self.normalize:
            share = mask.to(features.dtype) / mask.sum(-1, keepdim=True)
            centred = features - _weighted_sum(share, features).unsqueeze(-2)
            variance = _weighted_sum(share, centred.square()).unsqueeze(-2)
            features = centred * torch.rsqrt(self._spread(variance) + VARIANCE_FLOOR)
        hidden = self.dropout(torch.relu(self.first(features)))
        hidden = self.dropout(torch.relu(self.second(hidden)))
        return _softmax(self.score(hidden).squeeze(-1), mask)

    def _spread(self, variance: Tensor) -> Tensor:
        return variance


class TemplateWFPN(WFPN):
    """WFPN with one deviation for the whole set, so that the predictor still sees the faces' directions.

    Starts as the mean.
    """

    def __init__(self, dim: int) -> None:
        super().__init__(dim, normalize=True)
        nn.init.zeros_(self.score.weight)

    def _spread(self, variance: Tensor) -> Tensor:
        return variance.sum(-1, keepdim=True)


class TemplateModel(nn.Module):
    """A pooling block between a frozen extractor and a frozen head.

    Takes (batch, n, ...) and returns the head's output for each of the `batch` sets. Both given
    modules are frozen in place, and stay in evaluation mode while the pooling block trains.
    """

    def __init__(self, extractor: nn.Module, pooling: nn.Module, head: nn.Module) -> None:
        super().__init__()
        self.extractor = extractor.requires_grad_(False).eval()
        self.pooling = pooling
        self.head = head.requires_grad_(False).eval()

    def train(self, mode: bool = True) -> Self:
        """Switch the pooling block alone, so frozen batch statistics never move."""
        super().train(mode)
        self.extractor.eval()
        self.head.eval()
        return self

    def forward(self, sets: Tensor, mask: Tensor | None = None) -> Tensor:
        """Extract from every member, pool each set, and apply the head."""
        features = self.extractor(sets.flatten(0, 1)).unflatten(0, sets.shape[:2])
        output: Tensor = self.head(self.pooling(features, mask))
        return output


BLOCKS: dict[str, Callable[[int], Pooling]] = {
    "attention": Attention,
    "nan": NAN,
    "mcn": MCN,
    "wfpn": lambda dim: WFPN(dim, normalize=True),
    "wfpn/template": TemplateWFPN,
}


class SetEncoder(nn.Module):
    """What `train` learns for faces: an optional projection, then one of `BLOCKS`."""

    def __init__(self, kind: str, dim: int, projection: int | None = None) -> None:
        super().__init__()
        self.projection: nn.Parameter | None = None
        if projection:
            # Orthogonal, to start from the encoder's own geometry. Entries are scaled to about
            # one because RMSprop's steps have a fixed size and would swamp smaller ones.
            gain = max(dim, projection) ** 0.5
            self.projection = nn.Parameter(nn.init.orthogonal_(torch.empty(projection, dim), gain))
        self.block = BLOCKS[kind](projection or dim)

    def project(self, faces: Tensor) -> Tensor:
        """Unit rows in the projected space; the input itself without a projection."""
        if self.projection is None:
            return faces
        return functional.normalize(faces @ self.projection.T, dim=-1)

    def forward(self, faces: Tensor) -> Tensor:
        """One unit vector for each set of unit rows."""
        return functional.normalize(self.block(self.project(faces)), dim=-1)
