"""What the two runtimes have in common."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Crops = NDArray[np.uint8]
Embeddings = NDArray[np.float32]

CPU_BATCH = 2  # Activations stay in the cache; a batch of 64 is about a quarter slower.
_OUT_OF_MEMORY = (
    "out of memory",
    "failed to allocate",
    "alloc_failed",
    "allocation_failed",
    "smaller than requested bytes",
    "bad_alloc",
    "bad allocat",
)


class Runner(Protocol):
    """One model on one device."""

    provider: str
    fixed_batch: int | None
    """The only batch size that the model accepts, if it has one."""
    compiled: bool
    """Whether every new batch size costs a compilation."""

    def prepare(self, crops: Crops) -> NDArray[Any]:
        """The host's share of the work: RGB crops (n, size, size, 3) to n rows for `run`."""

    def run(self, batch: NDArray[Any]) -> Embeddings:
        """Embeddings (n, d) of prepared rows."""


def embed_plainly(runner: Runner, crops: Crops, threads: int = 1) -> Embeddings:
    """Embeddings of a few crops on the CPU, with no flip and no checks."""
    step = runner.fixed_batch or CPU_BATCH

    def embed(start: int) -> Embeddings:
        return run_padded(runner, runner.prepare(crops[start : start + step]), step)

    with ThreadPoolExecutor(threads) as pool:
        return np.concatenate(list(pool.map(embed, range(0, len(crops), step))))


def run_padded(runner: Runner, batch: NDArray[Any], size: int) -> Embeddings:
    """Run `batch` as `size` rows, its last one repeated."""
    if len(batch) == size:
        return runner.run(batch)
    padding = np.repeat(batch[-1:], size - len(batch), axis=0)
    return runner.run(np.concatenate([batch, padding]))[: len(batch)]


def is_out_of_memory(error: Exception) -> bool:
    """ONNX Runtime, cuDNN and cuBLAS report this only in their messages."""
    text = str(error).lower()
    return isinstance(error, MemoryError) or any(sign in text for sign in _OUT_OF_MEMORY)


def cosines(first: Embeddings, second: Embeddings) -> NDArray[np.float64]:
    """Row-by-row cosine of two (n, d) arrays; 0 where a row is zero or not finite."""
    a, b = first.astype(np.float64), second.astype(np.float64)
    with np.errstate(all="ignore"):
        values = (a * b).sum(axis=1) / (np.linalg.norm(a, axis=1) * np.linalg.norm(b, axis=1))
    return np.asarray(np.where(np.isfinite(values), values, 0.0))
