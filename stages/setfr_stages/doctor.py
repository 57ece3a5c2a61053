"""`setfr-pipe doctor`: check what a run needs, and print the fix for what is wrong."""

import contextlib
import ctypes
import hashlib
import shutil
import sys
from collections.abc import Callable, Iterator
from importlib import metadata
from pathlib import Path
from typing import Literal, NamedTuple

from setfr.encoders import devices, sources
from setfr.encoders.spec import ModelSpec, Placement
from setfr.errors import InputError
from setfr_stages.settings.dataset import DatasetSettings
from setfr_stages.settings.encoder import PRECOMPUTED, EncoderSettings, model_file, resolve_encoder
from setfr_stages.settings.load import Settings, load_settings

_BUILDS = ("onnxruntime", "onnxruntime-gpu")
_ROWS_AT_ONCE = 16_384


class Finding(NamedTuple):
    """Only `FAIL` stops a run. The text of a warning or failure ends with the fix."""

    level: Literal["ok", "warn", "FAIL"]
    text: str


Findings = Iterator[Finding]


def doctor(workspace: Path) -> bool:
    """Print a line for each check, and say whether a run can go ahead. Nothing in `workspace` is changed."""
    fine = _show("runtime", _runtime) & _show("gpu", _gpu)
    try:
        settings = load_settings(workspace)
    except (InputError, OSError) as error:
        _print("settings", Finding("FAIL", str(error)))
        return False
    sides = [("dataset", settings.dataset, settings.encoder.path)]
    if settings.train.dataset:
        sides.append(("train.dataset", settings.train.dataset, settings.train.encoder_path))
    for topic, dataset, embeddings in sides:
        fine &= _show(topic, _dataset, settings, dataset, embeddings)
    if settings.encoder.name != PRECOMPUTED:
        fine &= _show("encoder", _model, settings)
    print("Ready to run." if fine else "Mend what is marked FAIL, then run `setfr-pipe doctor` again.")
    return fine


def _show(topic: str, check: Callable[..., Findings], *arguments: object) -> bool:
    fine = True
    try:
        for finding in check(*arguments):
            _print(topic, finding)
            fine &= finding.level != "FAIL"
    except (InputError, OSError, ImportError) as error:  # One broken part must not hide the others.
        _print(topic, Finding("FAIL", str(error)))
        return False
    return fine


def _print(topic: str, finding: Finding) -> None:
    print(f"{finding.level:<5} {topic:<13} {finding.text}".replace("\n", "\n" + " " * 20), flush=True)


def _installed_builds() -> dict[str, str]:
    versions = {}
    for name in _BUILDS:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def _reinstall(build: str) -> str:
    return f"Fix: python -m pip uninstall -y {' '.join(_BUILDS)} && python -m pip install {build}"


def _runtime() -> Findings:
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


def _gpu() -> Findings:
    count = devices.gpu_count()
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


def _dataset(settings: Settings, dataset: DatasetSettings, embeddings: str | None) -> Findings:
    from setfr.datasets.readers import read_dataset

    images = settings.encoder.name != PRECOMPUTED
    index = read_dataset(dataset.model_dump(by_alias=True, mode="json"), images, dataset is not settings.dataset)
    yield Finding("ok", f"{dataset.name}: {len(index.faces):,} faces in {len(index.templates):,} templates")
    for note in index.notes:
        yield Finding("warn", note)
    if not images:
        if not embeddings and dataset is not settings.dataset:
            raise InputError("encoder=precomputed needs the training embeddings too. Set train.encoder_path.")
        encoder = settings.encoder.model_copy(update={"path": embeddings})
        yield from _embeddings(encoder, index.source_rows, index.members["row"].unique().sort().to_list())
        return
    absent = index.faces.filter(index.faces["file_size"].fill_null(0) == 0)
    if len(absent):
        yield Finding(
            "FAIL" if len(absent) > settings.detect.max_failures * len(index.faces) else "warn",
            f"The files of {len(absent):,} faces are missing or empty, such as {absent['path'][0]} "
            f"under {index.root}.\nFix: copy them again, or correct the root.",
        )


def _embeddings(encoder: EncoderSettings, expected: int, rows: list[int]) -> Findings:
    import numpy as np

    from setfr.encoders.precomputed import Precomputed

    resolved = resolve_encoder(encoder, False, _sha256)
    path, flips = Path(resolved["path"]), {key: resolved[key] for key in ("flip", "flip_appended")}
    with Precomputed(path, sources.cache_folder(), **flips) as source:
        source.require_rows(expected)
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            source.take(np.array(rows[start : start + _ROWS_AT_ONCE]))
    yield Finding("ok", f"{path}: {source.count:,} embeddings of {source.dim} numbers, none zero or NaN")
    for note in source.notes:
        yield Finding("warn", note)


def _model(settings: Settings) -> Findings:
    from setfr.encoders.conventions import MIN_SEPARATION
    from setfr.encoders.encoder import Encoder
    from setfr_stages.extract_check import check_scaling, plain_runner, sample_faces

    sample, compute = settings.dataset.name == "sample", settings.compute
    if sample:
        with contextlib.suppress(sources.DownloadError):
            model_file(settings.encoder)  # A run that has the stand-in does not try the download again.
    resolved = resolve_encoder(settings.encoder, sample, _sha256)
    if resolved["notice"]:
        yield Finding("warn", resolved["notice"])
    spec, crop = ModelSpec.from_plan(resolved), resolved["crop"]["kind"]
    if settings.dask.scheduler:
        yield Finding("warn", "The model is tried on this machine's CPU. The cluster's workers are not checked.")
        placement = Placement("cpu")
    else:
        placement = Placement(compute.device, compute.batch_size, tuple(compute.providers), compute.provider_options)
    encoder = Encoder(spec, placement)
    encoder.embed(sample_faces(crop, spec.size)[0][:4])
    model = f"{resolved['name']} (sha256 {resolved['sha256'][:12]})"
    yield Finding("ok", f"{model} gives {encoder.dim} numbers on {encoder.runner.provider}")
    for note in encoder.notes:
        yield Finding("warn", note)
    if resolved["notice"]:
        return
    separation, _, warning = check_scaling(plain_runner(resolved), crop, devices.core_count())
    if warning:
        yield Finding("warn", warning)
    elif separation < MIN_SEPARATION:
        text = f"The encoder hardly separates the sample's people (d′ {separation:.1f})."
        yield Finding("warn", f"{text}\nFix: check that it is a face model, and its encoder.crop, mean and std.")
    else:
        yield Finding(
            "ok",
            f"No other common scaling clearly beats this one on the sample (d′ {separation:.1f}).\n"
            "The sample is grey: a long run tries the channel order on the dataset's own faces.",
        )


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
