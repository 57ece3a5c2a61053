"""One command at a time in a workspace."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from setfr.errors import InputError
from setfr_stages.storage.places import LOCK, WORK

_LOCK_HOLDER = "SETFR_LOCKED"


@contextmanager
def locked(workspace: Path) -> Iterator[None]:
    """Keep other runs out. The stages that a holder starts share its lock, and a killed holder leaves none."""
    from filelock import FileLock, Timeout

    if os.environ.get(_LOCK_HOLDER) == str(workspace):
        yield
        return
    (workspace / WORK).mkdir(exist_ok=True)
    try:
        held = FileLock(workspace / LOCK).acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another run is using {workspace}. Wait for it, or use a second workspace.") from None
    with held:
        os.environ[_LOCK_HOLDER] = str(workspace)
        try:
            yield
        finally:
            del os.environ[_LOCK_HOLDER]
