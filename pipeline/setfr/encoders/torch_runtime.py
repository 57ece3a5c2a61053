"""The same ONNX file executed by torch: channels-last, in half precision and compiled."""

import threading
import warnings
from typing import Any

import numpy as np
import onnx
import onnx.version_converter
import onnx2torch
import torch
from numpy.typing import NDArray

from setfr.encoders.onnx_runtime import OnnxRunner
from setfr.encoders.runner import Crops, Embeddings
from setfr.errors import InputError
from setfr.hardware import DeviceError

_OPSETS = range(9, 18)  # What onnx2torch knows.
# torch.compile keeps its state per process, and each GPU has a thread.
_COMPILING = threading.Lock()


class _Network(torch.nn.Module):
    """Bytes to embeddings, so that a quarter of the data crosses the bus."""

    mean: torch.Tensor
    std: torch.Tensor

    def __init__(self, reference: OnnxRunner) -> None:
        super().__init__()
        spec = reference.spec
        model = onnx.load(spec.path, format="protobuf")
        opset = next(item.version for item in model.opset_import if item.domain in ("", "ai.onnx"))
        if opset not in _OPSETS:
            model = onnx.version_converter.convert_version(model, _OPSETS[-1])
        for attribute in (item for node in model.graph.node for item in node.attribute if item.name == "allowzero"):
            attribute.i = 0  # torch's exporter sets it and onnx2torch refuses it. It matters only to empty tensors.
        outputs = [item for item in model.graph.output if item.name == reference.output_name]
        del model.graph.output[:]
        model.graph.output.extend(outputs)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The given NumPy array is not writable")
            self.body = onnx2torch.convert(model)
        self.register_buffer("mean", torch.tensor(spec.mean, dtype=torch.float32))
        self.register_buffer("std", torch.tensor(spec.std, dtype=torch.float32))
        self.bgr = spec.channel_order == "bgr"
        self.half_precision = spec.precision == "fp16"
        self.channels_first = reference.channels_first

    def forward(self, crops: torch.Tensor) -> torch.Tensor:
        images = ((crops.flip(3) if self.bgr else crops).float() - self.mean) / self.std
        if self.channels_first:
            images = images.permute(0, 3, 1, 2)  # A view, which is channels-last in memory.
        with torch.autocast(crops.device.type, torch.float16, enabled=self.half_precision):
            result: torch.Tensor = self.body(images)
        return result.float().reshape(crops.shape[0], -1)


class TorchRunner:
    """The model of `reference` on GPU number `gpu`, or on the CPU for None."""

    def __init__(self, reference: OnnxRunner, gpu: int | None) -> None:
        spec = reference.spec
        if gpu is not None and not torch.cuda.is_available():
            raise DeviceError(f"torch {torch.__version__} cannot use the GPU. `setfr-pipe doctor` prints the fix.")
        self.device = torch.device("cpu" if gpu is None else f"cuda:{gpu}")
        self.fixed_batch = reference.fixed_batch
        self.compiled = gpu is not None if spec.compile is None else spec.compile
        self.provider = f"torch {self.device.type} {spec.precision}" + " compiled" * self.compiled
        try:
            network = _Network(reference).float().eval().requires_grad_(False)
        except Exception as error:  # Each operator's converter raises what it likes.
            raise InputError(
                f"encoder.runtime=torch cannot execute {spec.path}: {error}. Use encoder.runtime=onnxruntime."
            ) from error
        network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        if gpu is not None:
            torch.backends.cudnn.benchmark = True
        self.network = torch.compile(network, dynamic=False) if self.compiled else network
        self.warm_sizes: set[int] = set()

    def prepare(self, crops: Crops) -> NDArray[Any]:
        """Scaling happens on the device, so the host has nothing to do."""
        return np.ascontiguousarray(crops)

    def run(self, batch: NDArray[Any]) -> Embeddings:
        """Embeddings (n, d) of RGB crops (n, size, size, 3)."""
        if not self.compiled or len(batch) in self.warm_sizes:
            return self._forward(batch)
        with _COMPILING:
            result = self._forward(batch)
        self.warm_sizes.add(len(batch))
        return result

    def _forward(self, batch: NDArray[Any]) -> Embeddings:
        with torch.no_grad():
            result: Embeddings = self.network(torch.from_numpy(batch).to(self.device)).cpu().numpy()
        return result
