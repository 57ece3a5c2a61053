"""From a PyTorch encoder to an ONNX file that is known to compute the same embeddings."""

import copy
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from setfr.atomic import atomic
from setfr.encoders.onnx_runtime import OnnxRunner
from setfr.encoders.spec import ModelSpec
from setfr.errors import InputError

MAX_RELATIVE_ERROR = 1e-3
# The TorchScript exporter at this opset writes graphs that both runtimes execute.
OPSET = 17


class _Embedding(torch.nn.Module):
    """Reduces whatever an encoder returns to (n, d)."""

    def __init__(self, encoder: torch.nn.Module, select: Callable[[Any], torch.Tensor] | None):
        super().__init__()
        self.encoder = encoder
        self.select = select

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        result = self.encoder(images)
        if self.select is not None:
            result = self.select(result)
        if not isinstance(result, torch.Tensor):
            raise InputError(
                f"The encoder returns a {type(result).__name__}, not one tensor. Say which part "
                "is the embedding, as in select=lambda outputs: outputs[0]."
            )
        return result.flatten(1)


def export_onnx(
    module: torch.nn.Module,
    path: str | Path,
    *,
    size: int = 112,
    select: Callable[[Any], torch.Tensor] | None = None,
) -> Path:
    """Write `module`, which maps (n, 3, size, size) to embeddings, as one ONNX file.

    A copy is exported in evaluation mode and float32, with a free batch size. `select` picks the
    embedding from a module that returns several things. The file appears only if ONNX Runtime
    reproduces the module's output at batch sizes other than the traced one.
    """
    path = Path(path)
    network = _Embedding(copy.deepcopy(module), select).cpu().float().eval()
    images = torch.rand(5, 3, size, size, generator=torch.Generator().manual_seed(0)) * 2 - 1
    with atomic(path) as scratch, torch.no_grad():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            torch.onnx.export(
                network,
                (images[:2],),
                str(scratch),
                input_names=["images"],
                output_names=["embedding"],
                dynamic_axes={"images": {0: "n"}, "embedding": {0: "n"}},
                opset_version=OPSET,
                dynamo=False,
            )
        runner = OnnxRunner(ModelSpec(str(scratch), size))
        for batch in (images[2:], images[:1]):
            expected, actual = network(batch).numpy(), runner.run(batch.numpy())
            if actual.shape != expected.shape or not np.all(
                np.linalg.norm(actual - expected, axis=1) <= MAX_RELATIVE_ERROR * np.linalg.norm(expected, axis=1)
            ):
                raise InputError(
                    f"{path} was not written: on a batch of {len(batch)} the exported model "
                    "differs from the module. Look for randomness, or for Python control flow "
                    "that depends on the input or the batch size."
                )
    return path
