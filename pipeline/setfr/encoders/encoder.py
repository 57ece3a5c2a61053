"""Crops to embeddings: choosing the device, batching, flipping and the first-batch check."""

import threading
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from setfr.encoders.onnx_runtime import CPU, CUDA, NVIDIA, OnnxRunner
from setfr.encoders.runner import Crops, Embeddings, Runner, cosines, is_out_of_memory
from setfr.encoders.spec import ModelSpec, Placement
from setfr.errors import InputError
from setfr.hardware import DeviceError, choose_device

CPU_BATCH = 2  # Activations stay in the cache; a batch of 64 is about a quarter slower.
GPU_BATCH = 256
CHECKED_FACES = 16
MIN_COSINE = 0.999


class Encoder:
    """A model that has been loaded and tried once. On the CPU, threads may share one.

    `notes` collects what the user must be told: a fall back to the CPU, or a smaller batch.
    """

    def __init__(self, spec: ModelSpec, placement: Placement | None = None, gpu: int = 0) -> None:
        placement = placement or Placement()
        self.spec = spec
        self.notes: list[str] = []
        self.agreement: float | None = None
        """The lowest cosine to fp32 on the CPU in the first batch, once that was checked."""
        self._lock = threading.Lock()
        reference = OnnxRunner(spec)
        self.dim = int(self._try(reference).shape[1])
        self.on_gpu = choose_device(_asked_device(placement), "the encoder", with_torch=False) == "cuda"
        try:
            self.runner = self._open(reference, placement, gpu)
        except DeviceError as error:
            if placement.device == "cuda" or placement.providers or not self.on_gpu:
                raise
            self.notes.append(f"There is a GPU, but the encoder runs on the CPU. {error}")
            self.on_gpu = False
            self.runner = self._open(reference, placement, gpu)
        self._reference = None if self.runner is reference else reference
        fixed = self.runner.fixed_batch
        self.batch_size = fixed or placement.batch_size or (GPU_BATCH if self.on_gpu else CPU_BATCH)
        if fixed and self.on_gpu:
            self.notes.append(f"The model's batch is fixed at {fixed}, which limits a GPU's speed.")

    def embed(self, crops: Crops) -> Embeddings:
        """Unnormalised embeddings (n, d) of RGB crops (n, size, size, 3), the flip's added."""
        return self.finish(self.prepare(crops))

    def prepare(self, crops: Crops) -> NDArray[Any]:
        """The host's half of `embed`, which can overlap with `finish` of an earlier batch."""
        if self._reference is not None and len(crops):
            self._check(crops[:CHECKED_FACES])
        if self.spec.flip and len(crops):
            mirrored = cv2.flip(crops.reshape(-1, self.spec.size, 3), 1).reshape(crops.shape)
            crops = np.concatenate([crops, mirrored], dtype=np.uint8)
        return self.runner.prepare(crops)

    def finish(self, prepared: NDArray[Any]) -> Embeddings:
        """The device's half of `embed`."""
        rows = self._run(prepared)
        half = len(rows) // 2
        return rows[:half] + rows[half:] if self.spec.flip else rows

    def _open(self, reference: OnnxRunner, placement: Placement, gpu: int) -> Runner:
        if self.spec.runtime == "torch":
            from setfr.encoders.torch_runtime import TorchRunner

            if placement.providers or placement.provider_options:
                raise InputError("compute.providers and their options need encoder.runtime=onnxruntime. Remove them.")
            return TorchRunner(reference, gpu if self.on_gpu else None)
        providers = placement.providers or ((CUDA,) if self.on_gpu else (CPU,))
        if self.on_gpu and providers[0] not in NVIDIA:
            raise DeviceError(f"compute.device is cuda, but compute.providers starts with {providers[0]}.")
        if placement.device == "cpu" and any(name in NVIDIA for name in providers):
            raise DeviceError("compute.device is cpu, but compute.providers names a GPU. Change one of them.")
        for name, options in placement.provider_options.items():
            if name not in (*providers, CUDA, CPU) or not isinstance(options, dict):
                raise InputError(
                    f"compute.provider_options: {name!r} is not a provider in use with its options. "
                    f"Write them as {{{providers[0]}: {{option: value}}}}."
                )
        if tuple(providers) == (CPU,) and CPU not in placement.provider_options:
            return reference
        runner = OnnxRunner(self.spec, providers, placement.provider_options, gpu)
        self._try(runner)  # Missing cuDNN libraries show only at the first convolution.
        return runner

    def _try(self, runner: Runner) -> Embeddings:
        shape = (runner.fixed_batch or 1, self.spec.size, self.spec.size, 3)
        noise = np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8)
        try:
            return runner.run(runner.prepare(noise))
        except InputError:
            raise
        except Exception as error:  # The runtime's errors derive from Exception itself.
            problem = f"{self.spec.path} does not run on {runner.provider}: {error}."
            if runner.provider == CPU:
                raise InputError(f"{problem} Check encoder.size ({self.spec.size}).") from error
            raise DeviceError(f"{problem} `setfr-pipe doctor` prints the fix.") from error

    def _check(self, crops: Crops) -> None:
        """Hold any other runtime, provider or precision to fp32 on the CPU, on real faces."""
        with self._lock:
            reference = self._reference
            if reference is None:
                return
            expected = embed_plainly(reference, crops)
            try:
                actual = self._run(self.runner.prepare(crops))
            except InputError:
                raise
            except Exception as error:  # Compilers and converted operators raise anything.
                raise InputError(
                    f"{self.spec.path} does not run on {self.runner.provider}: {error}. "
                    "Try encoder.compile=false, or encoder.runtime=onnxruntime."
                ) from error
            valid = np.isfinite(expected).all(axis=1) & expected.any(axis=1)
            if not valid.any():
                return
            self.agreement = float(cosines(actual, expected)[valid].min())
            if self.agreement < MIN_COSINE:
                raise InputError(
                    f"{self.spec.path}: on the first faces, {self.runner.provider} reaches a "
                    f"cosine of only {self.agreement:.4f} with fp32 on the CPU; {MIN_COSINE} is "
                    "needed. Use encoder.precision=fp32, and no provider option that lowers it."
                )
            self._reference = None

    def _run(self, prepared: NDArray[Any]) -> Embeddings:
        result = np.empty((len(prepared), self.dim), np.float32)
        constant = self.runner.fixed_batch or self.runner.compiled
        done = 0
        while done < len(prepared):
            step = self.batch_size
            batch = prepared[done : done + step]
            tried = step if constant else len(batch)
            try:
                result[done : done + len(batch)] = _run_padded(self.runner, batch, tried)
            except Exception as error:
                if not is_out_of_memory(error):
                    raise
                self._shrink(tried, error)
            else:
                done += len(batch)
        return result

    def _shrink(self, tried: int, error: Exception) -> None:
        if tried == 1 or self.runner.fixed_batch:
            raise InputError(
                f"{self.runner.provider} has no memory for a batch of {tried}. Free the device, or use another."
            ) from error
        self.batch_size = min(self.batch_size, tried // 2)
        self.notes.append(f"Out of memory at a batch of {tried}: going on with {self.batch_size}.")


def _asked_device(placement: Placement) -> str:
    """Naming providers is a way to name the device."""
    if placement.device == "auto" and placement.providers:
        return "cuda" if placement.providers[0] in NVIDIA else "cpu"
    return placement.device


def embed_plainly(runner: Runner, crops: Crops) -> Embeddings:
    """Embeddings of a few crops, with no flip and no checks."""
    step = runner.fixed_batch or CPU_BATCH
    batches = (runner.prepare(crops[start : start + step]) for start in range(0, len(crops), step))
    return np.concatenate([_run_padded(runner, batch, step) for batch in batches])


def _run_padded(runner: Runner, batch: NDArray[Any], size: int) -> Embeddings:
    """Run `batch` as `size` rows, its last one repeated."""
    if len(batch) == size:
        return runner.run(batch)
    padding = np.repeat(batch[-1:], size - len(batch), axis=0)
    return runner.run(np.concatenate([batch, padding]))[: len(batch)]
