"""`setfr-pipe stage NAME`, which dvc.yaml calls. This is where the engine is handed the stages."""

import os
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from setfr.errors import InputError, suggestion
from setfr_stages.engine.graph import STAGES
from setfr_stages.engine.lock import locked
from setfr_stages.storage.files import read_json, write_json
from setfr_stages.storage.places import plan_file

PLANNED = "SETFR_PLANNED"
"""Names a file of plans that `setfr-pipe run` has already made and checked."""


def stages(module: str) -> Callable[..., None]:
    """Imported only when asked for, so that no stage waits for another's packages."""
    run: Callable[..., None] = import_module(f"setfr_stages.{module}").run
    return run


def stage(workspace: Path, name: str) -> None:
    if name not in ("plan", *STAGES):
        raise InputError(f"There is no stage called {name!r}. {suggestion(name, ['plan', *STAGES])}")
    with locked(workspace):
        if name == "plan":
            _write_plans(workspace)
        else:
            from setfr_stages.engine.runner import run_in_workspace

            run_in_workspace(name, workspace, stages)
    if name == "report" and PLANNED not in os.environ:  # `run` prints this itself, after DVC's last words
        from setfr_stages.cli.result import print_result

        print_result(workspace)


def _write_plans(workspace: Path) -> None:
    if PLANNED in os.environ:
        plans = read_json(Path(os.environ[PLANNED]))
    else:
        from setfr_stages.engine.planner import Planner
        from setfr_stages.settings.load import load_settings

        plans = Planner(workspace).plan(load_settings(workspace)).as_json()
    for name, plan in plans.items():
        write_json(plan, workspace / plan_file(name))
