"""Model files: found in a folder the user names, or downloaded once into the user's cache.

The network is not touched once a file is in that cache, or in Hugging Face's.
"""

import contextlib
import hashlib
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from setfr.atomic import atomic
from setfr.encoders.hashing import sha256_of
from setfr.encoders.patience import first_answer
from setfr.errors import InputError
from setfr.hardware import first_line

DOWNLOAD_TIMEOUT_SECONDS = 60


class Pin(NamedTuple):
    revision: str
    sha256: str


# Not in conf/, so that they hold in older workspaces too, and lapse when `repository` or `file` is set to another.
PINS = {
    ("fal/AuraFace-v1", "glintr100.onnx"): Pin(
        "af6d057c9b0ec4071d4c49c80e3539258798b609", "a7933ea5330113b01c9b60351d8f4c33003f145d8470ac5f0e52ee2effe25c60"
    ),
    ("opencv/face_recognition_sface", "face_recognition_sface_2021dec.onnx"): Pin(
        "3d7082438a6e4551e840c9b2bb60b71e8da4b524", "0ba9fbfa01b5270c96627c4ef784da859931e02f04419c829e83484087c34e79"
    ),
}


class DownloadError(InputError):
    """A model could not be fetched."""

    reason = ""


def cache_folder() -> Path:
    """`$SETFR_CACHE`, else `setfr` in the user's cache folder."""
    if chosen := os.environ.get("SETFR_CACHE"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "setfr"


def remembered(kind: str, key: str, find: Callable[[], Any]) -> Any:
    """What `find` returns, kept as JSON in the cache if that can be written."""
    memo = cache_folder() / kind / f"{key}.json"
    with contextlib.suppress(OSError, ValueError):
        return json.loads(memo.read_bytes())
    found = find()
    with contextlib.suppress(OSError), atomic(memo) as scratch:
        scratch.write_text(json.dumps(found), encoding="utf-8")
    return found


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


def cached_hub_file(repository: str, file: str) -> Path | None:
    """Our own download, else the file in Hugging Face's cache: at its pinned revision, or failing that at main."""
    if (target := hub_path(repository, file)).is_file():
        return target
    from huggingface_hub import try_to_load_from_cache

    pin = PINS.get((repository, file))
    for revision in (pin.revision, "main") if pin else ("main",):
        if isinstance(found := try_to_load_from_cache(repository, file, revision=revision), str):
            return Path(found)
    return None


def hub_file(repository: str, file: str) -> Path:
    """A file of the Hugging Face hub, downloaded on first use. A download must have its pinned hash."""
    if found := cached_hub_file(repository, file):
        return found
    from huggingface_hub import hf_hub_download

    target, pin = hub_path(repository, file), PINS.get((repository, file))
    source, revision = f"{file} of huggingface.co/{repository}", pin.revision if pin else None
    try:
        _reach_hub(repository, file, revision)
        print(f"Downloading {source}", file=sys.stderr)
        incoming = cache_folder() / "incoming" / repository
        arrived = Path(hf_hub_download(repository, file, revision=revision, local_dir=incoming))
        if pin and (actual := sha256_of(arrived)) != pin.sha256:
            arrived.unlink()
            raise ValueError(f"its SHA-256 is {actual}, not {pin.sha256}")
        target.parent.mkdir(parents=True, exist_ok=True)
        arrived.replace(target)
    except Exception as error:  # The hub's client and its HTTP library share no base class.
        if not target.is_file():  # Another run may have been quicker.
            raise _download_error(source, error) from error
    return target


def _reach_hub(repository: str, file: str, revision: str | None) -> None:
    """Any answer will do. Without one, the hub's client would try again for minutes."""
    from huggingface_hub import constants, get_session, hf_hub_url

    if constants.HF_HUB_OFFLINE:
        raise ConnectionError("HF_HUB_OFFLINE is set, and it is not in Hugging Face's cache")
    session, url = get_session(), hf_hub_url(repository, file, revision=revision)
    first_answer(url, lambda: session.head(constants.ENDPOINT, follow_redirects=False))
    # The bytes come from another host. A mirror may fetch them before it answers, and its users then raise this limit.
    first_answer(url, lambda: session.head(url, follow_redirects=True), constants.HF_HUB_ETAG_TIMEOUT)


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
            with first_answer(url, lambda: urllib.request.urlopen(url, timeout=DOWNLOAD_TIMEOUT_SECONDS)) as response:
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
    files = [model.parent / name for name in remembered("weight_files", sha256, lambda: _external_locations(model))]
    for file in files:
        if not file.is_file():
            raise InputError(f"{model}: its weights are in {file}, which is missing. Copy it too.")
    return files


def model_key(model: str, *more: object) -> str:
    """A name in the cache for what follows from the model's content, its weights included, and from `more`."""
    sha256 = sha256_of(Path(model))
    contents = [sha256, *map(sha256_of, weight_files(Path(model), sha256))]
    return hashlib.sha256(repr([contents, more]).encode()).hexdigest()[:20]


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
    reason = first_line(error.__cause__ or error)
    failure = DownloadError(
        f"Could not download {source} ({reason}). Fetch it another way, and set encoder.path to the file or its folder."
    )
    failure.reason = reason
    return failure
