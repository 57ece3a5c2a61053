"""Running a stage from its plan, and stamping its folder with the key of that plan."""

import shutil
from pathlib import Path

from setfr.errors import InputError
from setfr_stages.engine.graph import STAGES
from setfr_stages.engine.job import Execution, Job, Stages
from setfr_stages.engine.plans import IdlePlan, Plan, parse_plan
from setfr_stages.storage.files import copy_file, read_json
from setfr_stages.storage.hashes import file_sha256
from setfr_stages.storage.places import PUBLISHED, REPORTS, WORK, plan_file, stage_folder
from setfr_stages.storage.stamps import Stamp, empty, read_stamp, write_stamp


def run_in_workspace(name: str, workspace: Path, stages: Stages) -> None:
    """What DVC calls for every stage after `plan`."""
    stage = STAGES[name]
    plan = parse_plan(stage.module, read_json(workspace / plan_file(name)))
    for source, key in plan.after.items():
        if not holds(workspace / stage_folder(source), key):
            raise InputError(f"{name} needs {source}, which is missing or from other settings. Run `setfr-pipe run`.")
    out = workspace / stage_folder(name)
    if isinstance(plan, IdlePlan):
        empty(out)
        write_stamp(Stamp(plan.key, [], plan.code), out)
        return
    folders = {known_as: workspace / stage_folder(source) for known_as, source in stage.inputs.items()}
    execution = Execution(**read_json(workspace / plan_file("execution")))
    run_jobs(stage.module, [make_job(plan, out, folders, workspace, execution)], stages)
    for file in PUBLISHED.get(name, ()):
        copy_file(out / file, workspace / REPORTS / file)


def make_job(plan: Plan, out: Path, folders: dict[str, Path], workspace: Path, execution: Execution) -> Job[Plan]:
    from setfr_stages.storage.inputs import Inputs

    return Job(plan, out, Inputs(folders), workspace / WORK, execution)


def run_jobs(module: str, jobs: list[Job[Plan]], stages: Stages) -> None:
    """Run jobs of one stage in one call. Until its folder is stamped, nothing takes it for a result."""
    for job in jobs:
        _check_reads(job)
        empty(job.out)
        job.work.mkdir(exist_ok=True)
    if not isinstance(jobs[0].plan, IdlePlan):
        stages(module)(*jobs)
    for job in jobs:
        try:
            _check_reads(job)
        except InputError:
            for store in job.stores:  # their rows may come from either version of the file
                shutil.rmtree(store)
            raise
        write_stamp(Stamp(job.plan.key, sorted(store.name for store in job.stores), job.plan.code), job.out)


def holds(folder: Path, key: str) -> bool:
    """Whether a folder is the finished result of the plan with this key."""
    stamp = read_stamp(folder)
    return stamp is not None and stamp.key == key


def _check_reads(job: Job[Plan]) -> None:
    for path, sha256 in job.plan.reads.items():
        if file_sha256(Path(path), job.work) != sha256:
            raise InputError(f"{path} changed during the run, so the result was not kept. Run the same command again.")
