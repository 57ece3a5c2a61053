"""The `compare`, `sweep`, `suite` and `figures` commands: variants side by side, with paired differences."""

from setfr_stages.cli.compare.commands import compare, figures, sweep
from setfr_stages.cli.compare.suite import run_suite

__all__ = ["compare", "figures", "run_suite", "sweep"]
