"""What a stage is given to work with."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from setfr.encoders.spec import Placement
from setfr_stages.storage.hashes import digest

if TYPE_CHECKING:
    from setfr_stages.engine.plans import Plan
    from setfr_stages.storage.inputs import Inputs

P = TypeVar("P", bound="Plan", covariant=True)

Stages = Callable[[str], Callable[..., None]]
"""Gives the function that runs a job of the stage with this module's name."""


@dataclass(frozen=True)
class Execution:
    """How work is run. None of it changes a result, so none of it reruns a stage."""

    device: str = "auto"
    batch_size: int | None = None
    workers: int = 1
    scheduler: str | None = None
    providers: list[str] = field(default_factory=list)
    provider_options: dict[str, Any] = field(default_factory=dict)

    def placement(self) -> Placement:
        return Placement(self.device, self.batch_size, tuple(self.providers), self.provider_options)


@dataclass(frozen=True)
class Job(Generic[P]):
    """One run of one stage. Paths are absolute."""

    plan: P
    out: Path
    """The empty folder to fill."""
    inputs: "Inputs"
    work: Path
    """Keeps finished pieces from one run to the next."""
    execution: Execution = field(default_factory=Execution)
    stores: list[Path] = field(default_factory=list, init=False)
    """The stage adds the folders under `work` that its result is made from."""

    @property
    def workspace(self) -> Path:
        return self.work.parent

    @property
    def key(self) -> str:
        return result_key(self.plan, self.inputs.content(), self.workspace)


def result_key(plan: "Plan", inputs: dict[str, str], workspace: Path) -> str:
    """A hash of a plan and of its inputs' content: equal keys mean equal results."""
    return digest([plan.as_json(workspace), inputs])
