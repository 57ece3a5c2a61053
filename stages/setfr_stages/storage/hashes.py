"""Hashes of values and of files. A file is known by its content; its state only spares reading it again."""

import hashlib
import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from setfr.encoders.hashing import sha256_of
from setfr.errors import InputError
from setfr_stages.storage.files import write_text
from setfr_stages.storage.places import HASHES

State = tuple[int, int, int, int]
"""A file's size, modification time, change time and inode. No program can write a file and keep its change time."""

_REMEMBERED_FROM = 1 << 23  # bytes
_CLOCK_TICK = 2 * 10**9  # ns, on the coarsest file system


def digest(content: Any) -> str:
    """A short hash of anything that JSON can hold, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:20]


def state_of(path: str | Path) -> State | None:
    try:
        stat = os.stat(path)
    except (OSError, ValueError):
        return None
    return stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino


def settled_before() -> int:
    """A file that changed after this time might change again within one tick, and keep its state."""
    return time.time_ns() - _CLOCK_TICK


def file_sha256(path: Path, work: Path | None = None) -> str:
    """The file's SHA-256. A large file's is remembered under `work` for as long as its state stays."""
    settled, state, memo = settled_before(), state_of(path), None
    if state is None or not path.is_file():
        raise InputError(f"{path}: no such file. Check the path in the settings.")
    if work and state[0] > _REMEMBERED_FROM and state[2] < settled:
        memo = work / HASHES / f"{digest([str(path), state])}.json"
        if known := recall(memo):
            return str(known["sha256"])
    sha256 = sha256_of(path)
    if memo:
        remember({"sha256": sha256}, memo)
    return sha256


def recall(memo: Path) -> dict[str, Any]:
    """What was remembered. A memo that is gone or cut off only costs the time that it would have saved."""
    with suppress(FileNotFoundError, ValueError):
        return dict(json.loads(memo.read_bytes()))
    return {}


def remember(content: dict[str, Any], memo: Path) -> None:
    write_text(json.dumps(content), memo)
