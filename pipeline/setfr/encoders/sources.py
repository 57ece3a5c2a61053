"""Model files: found in a folder the user names, or downloaded once into the user's cache.

Nothing heavy is imported, and the network is not touched, once a file is in the cache.
"""

import contextlib
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

from setfr.atomic import atomic
from setfr.errors import InputError

DOWNLOAD_TIMEOUT_SECONDS = 60


class DownloadError(InputError):
    """A model could not be fetched."""


def cache_folder() -> Path:
    """`$SETFR_CACHE`, else `setfr` in the user's cache folder."""
    if chosen := os.environ.get("SETFR_CACHE"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "setfr"


def local_file(path: Path, name: str, file: str | None) -> Path:
    """`path` itself, or the model inside the folder `path`: `file`, else its only ONNX file."""
    if path.is_file():
        return path
    if not path.is_dir():
        raise InputError(f"encoder.path: {path} does not exist. Name an ONNX file or its folder.")
    found = sorted(path.glob("*.onnx"))
    candidates = [path / name / file, path / file] if file else found if len(found) == 1 else []
    for candidate in candidates:
        if candidate.is_file():
            return candidate
    raise InputError(
        f"encoder.path: looked in {path} for {file or 'exactly one .onnx file'} and found "
        f"{', '.join(model.name for model in found) or 'no .onnx file'}. Name the file itself."
    )


def hub_path(repository: str, file: str) -> Path:
    """Where a file of the Hugging Face hub is kept once downloaded."""
    return cache_folder() / "models" / repository / file


def hub_file(repository: str, file: str) -> Path:
    """A file of the Hugging Face hub, downloaded on first use."""
    target = hub_path(repository, file)
    if target.is_file():
        return target
    from huggingface_hub import hf_hub_download

    source = f"{file} of huggingface.co/{repository}"
    print(f"Downloading {source}", file=sys.stderr)
    try:
        hf_hub_download(repository, file, local_dir=cache_folder() / "models" / repository)
    except Exception as error:  # The hub's client and its HTTP library share no base class.
        raise _download_error(source, error) from error
    return target


def archive_file(url: str, file: str) -> Path:
    """The file named `file` in the zip archive at `url`, downloaded on first use."""
    address = urlsplit(url)
    parts = [part for part in address.path.split("/") if part not in ("", ".", "..")]
    target = cache_folder().joinpath("models", address.hostname or "local", *parts, file)
    if target.is_file():
        return target
    import http.client
    import urllib.request
    import zipfile

    print(f"Downloading {file} of {url}", file=sys.stderr)
    try:
        with atomic(target) as scratch, tempfile.TemporaryFile(dir=scratch.parent) as download:
            with urllib.request.urlopen(url, timeout=DOWNLOAD_TIMEOUT_SECONDS) as response:
                shutil.copyfileobj(response, download)
            with zipfile.ZipFile(download) as archive:
                members = [name for name in archive.namelist() if name.split("/")[-1] == file]
                if not members:
                    raise FileNotFoundError(f"the archive holds no {file}")
                with archive.open(members[0]) as member, scratch.open("wb") as copy:
                    shutil.copyfileobj(member, copy)
    except (OSError, ValueError, zipfile.BadZipFile, http.client.HTTPException) as error:
        raise _download_error(f"{file} of {url}", error) from error
    return target


def weight_files(model: Path, sha256: str) -> list[Path]:
    """The files beside `model` that hold its weights, which torch's exporter writes by default.

    Finding them means parsing the model, so the answer is kept under the model's `sha256`.
    """
    memo = cache_folder() / "weight_files" / f"{sha256}.json"
    try:
        names = json.loads(memo.read_bytes())
    except (OSError, ValueError):
        names = _external_locations(model)
        with contextlib.suppress(OSError), atomic(memo) as scratch:
            scratch.write_text(json.dumps(names), encoding="utf-8")
    files = [model.parent / name for name in names]
    for file in files:
        if not file.is_file():
            raise InputError(f"{model}: its weights are in {file}, which is missing. Copy it too.")
    return files


def _external_locations(model: Path) -> list[str]:
    import onnx
    from google.protobuf.message import DecodeError

    try:
        graph = onnx.load(model, format="protobuf", load_external_data=False).graph
    except DecodeError:
        graph = onnx.GraphProto()
    if not graph.node:
        raise InputError(
            f"{model} is not an ONNX model, or is cut short. Copy or download it again. For "
            "PyTorch weights use setfr.encoders.export.export_onnx; for saved embeddings, "
            "encoder=precomputed."
        )
    tensors = [*graph.initializer, *(item.t for node in graph.node for item in node.attribute)]
    entries = (entry for tensor in tensors for entry in tensor.external_data)
    return sorted({entry.value for entry in entries if entry.key == "location"})


def _download_error(source: str, error: BaseException) -> DownloadError:
    cause = error.__cause__ or error
    reason = (str(cause).strip() or type(cause).__name__).splitlines()[0]
    return DownloadError(
        f"Could not download {source} ({reason}). Fetch it another way, and set encoder.path to the file or its folder."
    )
