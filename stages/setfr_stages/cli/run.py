"""`setfr-pipe run`: record the overrides, then have DVC run what is stale."""

import json
from pathlib import Path

from setfr.errors import InputError, suggestion
from setfr_stages.cli.result import print_result
from setfr_stages.cli.stage import PLANNED
from setfr_stages.engine.dvc import dvc, set_up_dvc
from setfr_stages.engine.graph import MODULES, STAGES
from setfr_stages.engine.lock import locked
from setfr_stages.engine.planner import Planner, Plans
from setfr_stages.engine.runner import holds
from setfr_stages.settings.load import read_params, validate, write_params
from setfr_stages.settings.overrides import apply_overrides
from setfr_stages.storage import places
from setfr_stages.storage.files import write_json


def repro(workspace: Path, arguments: list[str]) -> int:
    """Returns DVC's exit status. Nothing is written to conf/ until the settings have given a whole plan."""
    target = _target([argument for argument in arguments if argument.startswith("stage=")])
    overrides = [argument for argument in arguments if not argument.startswith("stage=")]
    with locked(workspace):
        params, values = apply_overrides(read_params(workspace), overrides, workspace)
        plans = Planner(workspace).plan(validate(params, workspace))
        if overrides:
            write_params(params, workspace)
            print(f"Set in {places.PARAMS}:")
            for key, value in values.items():
                print(f"  {key} = {json.dumps(value, ensure_ascii=False)}")
        if target in MODULES:
            needed = {source for stage in STAGES.values() if stage.module == target for source in stage.inputs.values()}
            _name(
                "Stale earlier stages, which run first", [name for name in _stale(workspace, plans) if name in needed]
            )
        planned = workspace / places.PLANNED
        write_json(plans.as_json(), planned)
        set_up_dvc(workspace)
        status = dvc(workspace, "repro", *([target] if target else []), **{PLANNED: str(planned)})
        if status == 0:
            stale = _stale(workspace, plans)
            _name("Left stale, until `setfr-pipe run`", stale)
            if not stale:
                print_result(workspace)
    return status


def _target(arguments: list[str]) -> str | None:
    if len(arguments) > 1:
        raise InputError("stage= is given twice. Name the later stage: the earlier ones run if they are stale.")
    target = arguments[0].removeprefix("stage=") if arguments else None
    if target not in (None, "plan", *MODULES):
        raise InputError(f"There is no stage called {target!r}. {suggestion(str(target), ['plan', *MODULES])}")
    return target


def _stale(workspace: Path, plans: Plans) -> list[str]:
    return [name for name, plan in plans.stages.items() if not holds(workspace / places.stage_folder(name), plan.key)]


def _name(heading: str, stages: list[str]) -> None:
    if stages:
        print(f"{heading}: {', '.join(stages)}", flush=True)
