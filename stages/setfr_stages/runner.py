"""Run one stage from its plan, and stamp its folder with the key of that plan."""

import os
import shutil
from importlib import import_module
from pathlib import Path
from typing import Any

from setfr.errors import InputError
from setfr_stages.files import atomic, file_sha256, read_json, write_json
from setfr_stages.graph import STAGES
from setfr_stages.job import Execution, Job
from setfr_stages.workspace import WORK

PLANNED = "SETFR_PLANNED"
"""Names a file of plans that `setfr-pipe run` has already made and checked."""

_STAMP = "stamp.json"


def write_plans(workspace: Path) -> None:
    """The `plan` stage."""
    if PLANNED in os.environ:
        plans = read_json(Path(os.environ[PLANNED]))
    else:
        from setfr_stages.plan import make_plans
        from setfr_stages.settings.load import load_settings

        plans = make_plans(load_settings(workspace), workspace / WORK)
    for name, plan in plans.items():
        write_json(plan, workspace / "plan" / f"{name}.json")


def run_in_workspace(name: str, workspace: Path) -> None:
    """What DVC calls for every stage after `plan`."""
    stage = STAGES[name]
    plan = read_json(workspace / "plan" / f"{name}.json")
    for source, key in plan["after"].items():
        if stamp(workspace / STAGES[source].folder).get("key") != key:
            raise InputError(f"{name} needs {source}, which is missing or from other settings. Run `setfr-pipe run`.")
    job = Job(
        plan,
        workspace / stage.folder,
        {known_as: workspace / STAGES[source].folder for known_as, source in stage.inputs.items()},
        workspace / WORK,
        Execution(**read_json(workspace / "plan" / "execution.json")),
    )
    run_job(stage.module, job)
    for file in stage.published:
        with atomic(workspace / "reports" / file) as partial:
            shutil.copyfile(job.out / file, partial)


def run_job(module: str, job: Job) -> None:
    before = _recipes(job.work)
    begin(job)
    if not job.plan.get("idle"):
        import_module(f"setfr_stages.{module}").run(job)
    finish(job, [recipe.parent.name for recipe, written in _recipes(job.work).items() if before.get(recipe) != written])


def begin(job: Job) -> None:
    """Give the job an empty folder. Until `finish` stamps it, nothing takes it for a result."""
    _check_reads(job)
    (job.out / _STAMP).unlink(missing_ok=True)
    shutil.rmtree(job.out, ignore_errors=True)
    job.out.mkdir(parents=True)
    job.work.mkdir(parents=True, exist_ok=True)


def finish(job: Job, stores: list[str]) -> None:
    """`stores` are the folders under .work/ that the result was made from, which `clean` keeps."""
    try:
        _check_reads(job)
    except InputError:
        for store in stores:  # their rows may come from either version of the file
            shutil.rmtree(job.work / store)
        raise
    write_json({"key": job.key, "stores": sorted(stores)}, job.out / _STAMP)


def stamp(folder: Path) -> dict[str, Any]:
    """The record of a finished stage; empty if the folder holds none."""
    return read_json(folder / _STAMP) if (folder / _STAMP).exists() else {}


def _check_reads(job: Job) -> None:
    for path, sha256 in job.plan["reads"].items():
        if file_sha256(Path(path), job.work) != sha256:
            raise InputError(f"{path} changed during the run, so the result was not kept. Run the same command again.")


def _recipes(work: Path) -> dict[Path, tuple[int, int]]:
    return {file: (file.stat().st_ino, file.stat().st_mtime_ns) for file in work.glob("*/recipe.json")}
