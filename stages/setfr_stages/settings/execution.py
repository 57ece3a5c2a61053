"""Settings that change how work is run, never its result."""

from typing import Any, Literal

from pydantic import Field

from setfr_stages.settings.base import Section


class ComputeSettings(Section):
    device: Literal["auto", "cpu", "cuda"] = "auto"
    batch_size: int | None = Field(None, ge=1)
    workers: int | None = Field(None, ge=1)
    providers: list[str] = Field(default_factory=list)
    provider_options: dict[str, Any] = Field(default_factory=dict)


class DaskSettings(Section):
    scheduler: str | None = None
