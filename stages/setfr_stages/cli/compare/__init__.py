"""The `compare` and `sweep` commands: variants side by side, with paired differences."""

from setfr_stages.cli.compare.commands import compare, sweep

__all__ = ["compare", "sweep"]
