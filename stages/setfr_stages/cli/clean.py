"""`setfr-pipe clean`: free the disk that earlier settings hold."""

import shutil
from pathlib import Path

from setfr.atomic import PARTIAL_FILES
from setfr.errors import InputError
from setfr_stages.engine.dvc import dvc
from setfr_stages.engine.graph import STAGES
from setfr_stages.engine.lock import locked
from setfr_stages.storage.places import WORK, stage_folder
from setfr_stages.storage.stamps import read_stamp


def clean(workspace: Path) -> int:
    """Remove the shards, variants and cached outputs that the current result was not made from."""
    with locked(workspace):
        stamps = {name: read_stamp(workspace / stage_folder(name)) for name in STAGES}
        unfinished = [name for name, record in stamps.items() if not record]
        if unfinished:
            raise InputError(
                f"{unfinished[0]} has not finished, so the shards that it would resume from cannot be told from old "
                "ones. Nothing was removed. Finish a run first, or delete folders under .work/ yourself."
            )
        kept = {store for record in stamps.values() if record for store in record.stores}
        before = _bytes(workspace)
        for folder in (workspace / WORK).iterdir():
            if folder.is_dir() and folder.name not in kept:
                shutil.rmtree(folder)
        for partial in (workspace / WORK).glob(f"*/{PARTIAL_FILES}"):
            partial.unlink()
        status = dvc(workspace, "gc", "--workspace", "--force", "--quiet")
        shutil.rmtree(workspace / ".dvc" / "cache" / "runs", ignore_errors=True)
        print(f"Freed {(before - _bytes(workspace)) / 1e6:,.1f} MB.")
    return status


def _bytes(workspace: Path) -> int:
    files = (file for folder in (WORK, ".dvc/cache") for file in (workspace / folder).rglob("*"))
    return sum(file.stat().st_size for file in files if file.is_file())
