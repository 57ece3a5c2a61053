"""Checks of ONNX Runtime, the GPU and its libraries."""

import contextlib
import ctypes
import shutil
import sys
from importlib import metadata

from setfr import hardware
from setfr_stages.cli.doctor.finding import Finding, Findings

_BUILDS = ("onnxruntime", "onnxruntime-gpu")


def _installed_builds() -> dict[str, str]:
    versions = {}
    for name in _BUILDS:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def _reinstall(build: str) -> str:
    return f"Fix: python -m pip uninstall -y {' '.join(_BUILDS)} && python -m pip install {build}"


def check_runtime() -> Findings:
    builds = _installed_builds()
    fix = _reinstall("onnxruntime" if sys.platform == "darwin" or "onnxruntime-gpu" not in builds else _BUILDS[1])
    if len(builds) > 1:
        yield Finding("FAIL", f"{' and '.join(builds)} are both installed, and overwrite each other's files.\n{fix}")
    try:
        import onnxruntime

        providers = onnxruntime.get_available_providers()
    except (ImportError, AttributeError) as error:  # Removing one of two builds leaves a hollow package.
        yield Finding("FAIL", f"ONNX Runtime does not load ({error}).\n{fix}")
        return
    yield Finding("ok", f"ONNX Runtime {onnxruntime.__version__}, built with {', '.join(providers)}")


def check_gpu() -> Findings:
    count = hardware.gpu_count()
    if not count:
        if shutil.which("nvidia-smi"):
            text = "nvidia-smi is installed, but the driver shows no GPU, so the CPU is used."
            yield Finding("warn", f"{text}\nFix: see what nvidia-smi says, and check CUDA_VISIBLE_DEVICES.")
        else:
            yield Finding("ok", "No NVIDIA GPU: the CPU is used")
        return
    import onnxruntime
    import torch

    if torch.cuda.is_available():
        yield Finding("ok", f"{count} x {torch.cuda.get_device_name(0)}; torch has CUDA {torch.version.cuda}")
    else:
        fix = (
            f"update the driver to one for CUDA {torch.version.cuda}" if torch.version.cuda else "install a CUDA build"
        )
        yield Finding("warn", f"torch {torch.__version__} cannot use the GPU, so detection is slow.\nFix: {fix}.")
    if "CUDAExecutionProvider" not in onnxruntime.get_available_providers():
        yield Finding("warn", f"This build of ONNX Runtime cannot use the GPU.\n{_reinstall('onnxruntime-gpu')}")
    elif missing := _missing_cuda_library():
        fix = 'Fix: python -m pip install "onnxruntime-gpu[cuda,cudnn]"'
        yield Finding("warn", f"ONNX Runtime lacks a CUDA library ({missing}).\n{fix}")
    else:
        yield Finding("ok", "ONNX Runtime has its CUDA provider, and no library is reported missing")


def _missing_cuda_library() -> str | None:
    """The loader's complaint about a library that the CUDA provider needs. Linux only."""
    import onnxruntime

    onnxruntime.preload_dlls()
    if sys.platform != "linux":
        return None
    cuda = str(getattr(onnxruntime, "cuda_version", "")).partition(".")[0]
    names = [f"libcudart.so.{cuda}", f"libcublas.so.{cuda}", f"libcublasLt.so.{cuda}"] if cuda else []
    for name in (*names, "libcudnn.so.9"):
        try:
            ctypes.CDLL(name)
        except OSError as error:
            return str(error)
    return None
