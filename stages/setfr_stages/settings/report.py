"""Settings of the `report` stage."""

from pydantic import Field

from setfr_stages.settings.base import Section


class ReportSettings(Section):
    """What the report shows. The upper limits keep the file under 5 MB."""

    faces: bool = True
    """False leaves out faces, names and paths, so that the report can be shared."""

    burstiest: int = Field(default=4, ge=0, le=12)
    """How many of the burstiest templates are shown face by face."""

    errors: int = Field(default=6, ge=0, le=24)
    """How many false accepts, and how many false rejects, are shown."""
