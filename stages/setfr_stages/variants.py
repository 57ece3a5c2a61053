"""Build variants of the workspace's settings for `compare` and `sweep`, leaving conf/ and data/ alone."""

from collections import defaultdict
from pathlib import Path

from setfr_stages.graph import STAGES
from setfr_stages.job import Execution, Job
from setfr_stages.plan import Plans, make_plans
from setfr_stages.runner import begin, finish, run_job, stamp
from setfr_stages.settings.load import read_params, validate
from setfr_stages.settings.overrides import apply_overrides
from setfr_stages.workspace import WORK, locked

__all__ = ["locked", "prepare"]


def prepare(workspace: Path, variants: list[list[str]]) -> list[Job]:
    """Run each list of overrides through `aggregate`, and return the jobs that would evaluate them.

    All variants are validated before any runs. A stage whose key matches the workspace's own result or an
    earlier variant's is not run again. Hold `locked` while the jobs are in use.
    """
    params = read_params(workspace)
    digests: dict[str, str] = {}
    settings = [validate(apply_overrides(params, overrides, workspace)[0], workspace) for overrides in variants]
    plans = [make_plans(one, workspace / WORK, digests) for one in settings]
    for name, stage in STAGES.items():
        if name == "aggregate":
            break
        for job in _unfinished(name, plans, workspace):
            run_job(stage.module, job)
    _aggregate(_unfinished("aggregate", plans, workspace))
    jobs = [_job("evaluate", one, workspace, _scratch("evaluate", one, workspace)) for one in plans]
    for job, one in zip(jobs, plans, strict=True):
        job.plan.update(settings=one["report"]["settings"], encoder=one["report"]["encoder"])
    return jobs


def _aggregate(jobs: list[Job]) -> None:
    """Variants with the same embeddings are pooled in one pass over them."""
    from setfr_stages.aggregate import run_many

    by_embeddings = defaultdict(list)
    for job in jobs:
        by_embeddings[job.inputs["extract"]].append(job)
    for together in by_embeddings.values():
        for job in together:
            begin(job)
        run_many(together)
        for job in together:
            finish(job, [])


def _unfinished(name: str, plans: list[Plans], workspace: Path) -> list[Job]:
    jobs = {one[name]["key"]: _job(name, one, workspace, _folder(name, one, workspace)) for one in plans}
    return [job for job in jobs.values() if not stamp(job.out)]


def _job(name: str, plans: Plans, workspace: Path, out: Path) -> Job:
    inputs = {known_as: _folder(source, plans, workspace) for known_as, source in STAGES[name].inputs.items()}
    return Job(plans[name], out, inputs, workspace / WORK, Execution(**plans["execution"]))


def _folder(name: str, plans: Plans, workspace: Path) -> Path:
    own = workspace / STAGES[name].folder
    return own if stamp(own).get("key") == plans[name]["key"] else _scratch(name, plans, workspace)


def _scratch(name: str, plans: Plans, workspace: Path) -> Path:
    return workspace / WORK / "variants" / f"{name}-{plans[name]['key']}"
