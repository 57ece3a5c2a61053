"""What hardware this process may use, found without importing a runtime."""

import ctypes
import functools
import os
import sys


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
