"""Atomic writes, versioned JSON and hashes. Light enough for `plan` to import."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from setfr.errors import InputError

FORMAT_VERSION = 1


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which becomes `path` once it is whole and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def check_version(version: int, path: Path) -> None:
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this release reads up to {FORMAT_VERSION}. Upgrade setfr-pipe."
        )


def write_json(content: dict[str, Any], path: Path) -> None:
    text = json.dumps({**content, "format_version": FORMAT_VERSION}, indent=1, allow_nan=False)
    with atomic(path) as partial:
        partial.write_text(text + "\n", encoding="utf-8")


def read_json(path: Path) -> dict[str, Any]:
    content: dict[str, Any] = json.loads(path.read_bytes())
    check_version(content.pop("format_version", FORMAT_VERSION), path)
    return content


def digest(content: Any) -> str:
    """A short hash of anything that JSON can hold, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:20]


def file_sha256(path: Path, work: Path) -> str:
    """The file's SHA-256, remembered under `work` for as long as the file is not written to."""
    if not path.is_file():
        raise InputError(f"{path}: no such file. Check the path in the settings.")
    stat = path.stat()
    identity = [str(path), stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
    memo = work / "hashes" / f"{digest(identity)}.json"
    if memo.exists():
        return str(read_json(memo)["sha256"])
    with path.open("rb") as stream:
        sha256 = hashlib.file_digest(stream, "sha256").hexdigest()
    if stat.st_size > 1 << 23:
        write_json({"sha256": sha256}, memo)
    return sha256
