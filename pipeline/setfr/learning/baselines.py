"""The WFPN paper's baselines that learn nothing. Each returns class numbers.

`head` maps features (..., d) to logits (..., classes). The paper's fourth baseline is `blocks.NAN`.
"""

from collections.abc import Callable

from torch import Tensor
from torch.nn import functional

Head = Callable[[Tensor], Tensor]


def single_image(features: Tensor, head: Head) -> Tensor:
    """Classify each image's features, (..., d), with no template."""
    return head(features).argmax(-1)


def average(features: Tensor, head: Head) -> Tensor:
    """Classify the mean of each template's features, (..., n, d)."""
    return head(features.mean(-2)).argmax(-1)


def majority_vote(features: Tensor, head: Head) -> Tensor:
    """The class most members of each template, (..., n, d), are given.

    A tie goes to the tied class of highest mean probability, so class order plays no part.
    """
    logits = head(features)
    votes = functional.one_hot(logits.argmax(-1), logits.shape[-1]).sum(-2)
    return (votes + logits.softmax(-1).mean(-2) / 2).argmax(-1)
