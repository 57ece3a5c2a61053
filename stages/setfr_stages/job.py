"""What a stage is given to work with."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Execution:
    """How work is run. None of it changes a result, so none of it reruns a stage."""

    device: str = "auto"
    batch_size: int | None = None
    workers: int = 1
    scheduler: str | None = None
    providers: list[str] = field(default_factory=list)
    provider_options: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Job:
    """One run of one stage. Paths are absolute.

    `plan` holds all that decides the result, `out` is the folder to fill, `inputs` are the folders
    of earlier stages by name, and `work` keeps finished pieces from one run to the next.
    """

    plan: dict[str, Any]
    out: Path
    inputs: dict[str, Path]
    work: Path
    execution: Execution = field(default_factory=Execution)

    @property
    def key(self) -> str:
        """A hash of this plan and of every plan before it: equal keys mean equal results."""
        return str(self.plan["key"])
