"""`setfr-pipe stage NAME`, which dvc.yaml calls. This is where the engine is handed the stages."""

import gc
import os
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from setfr.errors import InputError, suggestion
from setfr_stages.engine.graph import STAGES
from setfr_stages.engine.lock import locked
from setfr_stages.engine.planned import plan_again, write_plans
from setfr_stages.engine.stopping import stop_with_callers
from setfr_stages.storage.files import read_json

PLANNED = "SETFR_PLANNED"
"""Names a file of plans that `setfr-pipe run` has already made and checked."""


def stages(module: str) -> Callable[..., None]:
    """Imported only when asked for, so that no stage waits for another's packages."""
    run: Callable[..., None] = import_module(f"setfr_stages.{'cli.baselines' if module == 'report' else module}").run
    return run


def _loaded(module: str) -> Callable[..., None]:
    """Start-up is over, so garbage is collected again, but never looked for among what has been imported."""
    run = stages(module)
    gc.freeze()
    gc.enable()
    return run


def stage(workspace: Path, name: str) -> None:
    gc.disable()  # until `_loaded`: searching while packages load is a tenth of a quick stage
    if name not in ("plan", *STAGES):
        raise InputError(f"There is no stage called {name!r}. {suggestion(name, ['plan', *STAGES])}")
    if "DVC_STAGE" in os.environ:
        stop_with_callers(2 if PLANNED in os.environ else 1)
    with locked(workspace, called_by_dvc=True):
        if name == "plan" and PLANNED in os.environ:
            write_plans(read_json(Path(os.environ[PLANNED])), workspace)
        elif name == "plan":
            from setfr_stages.engine.runner import publish_identities

            plan_again(workspace)
            publish_identities(workspace)
        else:
            from setfr_stages.engine.runner import run_in_workspace

            run_in_workspace(name, workspace, _loaded)
    if name == "report" and PLANNED not in os.environ:  # `run` prints this itself, after DVC's last words
        from setfr_stages.cli.result import print_result

        print_result(workspace)
