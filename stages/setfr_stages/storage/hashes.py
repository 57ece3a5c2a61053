"""Hashes of values and of files."""

import hashlib
import json
from pathlib import Path
from typing import Any

from setfr.errors import InputError
from setfr_stages.storage.files import read_json, write_json

_REMEMBERED_FROM = 1 << 23  # bytes


def digest(content: Any) -> str:
    """A short hash of anything that JSON can hold, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:20]


def file_sha256(path: Path, work: Path | None = None) -> str:
    """The file's SHA-256. A large file's is remembered under `work` for as long as it is not written to."""
    if not path.is_file():
        raise InputError(f"{path}: no such file. Check the path in the settings.")
    stat, memo = path.stat(), None
    if work and stat.st_size > _REMEMBERED_FROM:
        identity = [str(path), stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
        memo = work / "hashes" / f"{digest(identity)}.json"
        if memo.exists():
            return str(read_json(memo)["sha256"])
    with path.open("rb") as stream:
        sha256 = hashlib.file_digest(stream, "sha256").hexdigest()
    if memo:
        write_json({"sha256": sha256}, memo)
    return sha256
