"""What hardware this process may use, and which of it a piece of work gets. Imports no runtime until asked."""

import ctypes
import functools
import gc
import os
import sys

from setfr.errors import InputError


class DeviceError(InputError):
    """The device or provider that was asked for cannot do the work."""


@functools.cache
def gpu_count() -> int:
    """NVIDIA GPUs that the driver shows to this process; `CUDA_VISIBLE_DEVICES` applies.

    The driver is asked, not a runtime, so that a runtime which cannot use them is noticed.
    """
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return 0
    count = ctypes.c_int(0)
    if driver.cuInit(0) != 0 or driver.cuDeviceGetCount(ctypes.byref(count)) != 0:
        return 0
    return count.value


def core_count() -> int:
    """Cores this process may run on, which under Slurm is fewer than the host has."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def choose_device(asked: str, work: str, *, with_torch: bool) -> str:
    """`cpu` or `cuda` for a `compute.device`. Asking for a GPU that `work` cannot have is an error."""
    if asked == "cpu":
        return "cpu"
    if with_torch:
        import torch

        usable, judge = torch.cuda.is_available(), "PyTorch finds"
    else:
        usable, judge = gpu_count() > 0, "the NVIDIA driver shows"
    if asked == "cuda" and not usable:
        raise DeviceError(
            f"A GPU was asked for, but {judge} no GPU for {work}. "
            "Set compute.device=cpu, or see what `setfr-pipe doctor` says."
        )
    return "cuda" if usable else "cpu"


def release_memory() -> None:
    """Give back the memory of models that are no longer referred to. PyTorch would keep a GPU's for later."""
    gc.collect()
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()
