"""torchvision's non-maximum suppression, without importing torchvision, which takes as long as PyTorch does."""

from importlib.util import find_spec
from pathlib import Path

import torch


def _load_operators() -> None:
    spec = find_spec("torchvision")
    assert spec and spec.origin
    for library in Path(spec.origin).parent.glob("_C*.so"):
        torch.ops.load_library(str(library))
    if not hasattr(torch.ops.torchvision, "nms"):  # Another platform, or another layout.
        import torchvision  # noqa: F401


_load_operators()
nms = torch.ops.torchvision.nms
