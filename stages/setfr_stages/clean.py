"""`setfr-pipe clean`: free the disk that earlier settings hold."""

import shutil
from pathlib import Path

from setfr.errors import InputError
from setfr_stages.graph import STAGES
from setfr_stages.runner import stamp
from setfr_stages.workspace import WORK, dvc, locked


def clean(workspace: Path) -> int:
    """Remove the shards, variants and cached outputs that the current result was not made from."""
    with locked(workspace):
        stamps = {name: stamp(workspace / stage.folder) for name, stage in STAGES.items()}
        unfinished = [name for name, record in stamps.items() if not record]
        if unfinished:
            raise InputError(
                f"{unfinished[0]} has not finished, so the shards that it would resume from cannot be told from old "
                "ones. Nothing was removed. Finish a run first, or delete folders under .work/ yourself."
            )
        kept = {store for record in stamps.values() for store in record["stores"]}
        before = _bytes(workspace)
        for folder in (workspace / WORK).iterdir():
            if folder.is_dir() and folder.name not in kept:
                shutil.rmtree(folder)
        for partial in (workspace / WORK).glob("*/.*.partial"):
            partial.unlink()
        status = dvc(workspace, "gc", "--workspace", "--force", "--quiet")
        shutil.rmtree(workspace / ".dvc" / "cache" / "runs", ignore_errors=True)
        print(f"Freed {(before - _bytes(workspace)) / 1e6:,.1f} MB.")
    return status


def _bytes(workspace: Path) -> int:
    files = (file for folder in (WORK, ".dvc/cache") for file in (workspace / folder).rglob("*"))
    return sum(file.stat().st_size for file in files if file.is_file())
