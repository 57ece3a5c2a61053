"""Variants of the workspace's settings for `compare` and `sweep`. They leave conf/ and data/ alone."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple, cast

from setfr_stages.engine.graph import STAGES
from setfr_stages.engine.job import Job, Stages
from setfr_stages.engine.planner import Planner, Plans
from setfr_stages.engine.plans import EvaluatePlan, Plan, ReportPlan
from setfr_stages.engine.runner import holds, make_job, run_jobs
from setfr_stages.settings.load import read_params, validate
from setfr_stages.settings.overrides import apply_overrides
from setfr_stages.storage.places import stage_folder, variant_folder


class Prepared(NamedTuple):
    """A variant that has been pooled: the job that would evaluate it, and all its settings."""

    job: Job[EvaluatePlan]
    about: ReportPlan


def prepare(workspace: Path, variants: list[list[str]], stages: Stages) -> list[Prepared]:
    """Run each list of overrides through `aggregate`. Hold the workspace's lock while the results are in use.

    All variants are validated before any runs. A stage whose key matches the workspace's own result or an
    earlier variant's is not run again.
    """
    params, planner = read_params(workspace), Planner(workspace)
    settings = [validate(apply_overrides(params, overrides, workspace)[0], workspace) for overrides in variants]
    plans = [planner.plan(one) for one in settings]
    for name, stage in STAGES.items():
        if name == "evaluate":
            break
        for jobs in _unfinished(name, plans, workspace):
            run_jobs(stage.module, jobs, stages)
    return [
        Prepared(cast(Job[EvaluatePlan], _job("evaluate", one, workspace)), cast(ReportPlan, one.stages["report"]))
        for one in plans
    ]


def _unfinished(name: str, plans: list[Plans], workspace: Path) -> list[list[Job[Plan]]]:
    """The jobs left to run, a list for each call. Variants with the same embeddings are pooled in one pass."""
    calls = defaultdict(list)
    for job in {one.stages[name].key: _job(name, one, workspace) for one in plans}.values():
        if not holds(job.out, job.plan.key):
            calls[job.inputs.extract.path if name == "aggregate" else job.out].append(job)
    return list(calls.values())


def _job(name: str, plans: Plans, workspace: Path) -> Job[Plan]:
    folders = {known_as: _folder(source, plans, workspace) for known_as, source in STAGES[name].inputs.items()}
    return make_job(plans.stages[name], _folder(name, plans, workspace), folders, workspace, plans.execution)


def _folder(name: str, plans: Plans, workspace: Path) -> Path:
    own, key = workspace / stage_folder(name), plans.stages[name].key
    return own if holds(own, key) else workspace / variant_folder(name, key)
