"""Settings of the `detect` stage."""

from typing import Annotated

from pydantic import Field

from setfr_stages.settings.base import Section

Threshold = Annotated[float, Field(gt=0, lt=1)]


class DetectSettings(Section):
    min_face: int = Field(20, ge=12, le=512, description="The smallest face to look for, in pixels")
    max_side: int = Field(1600, ge=64, le=8192, description="Larger pictures are shrunk to this for the search")
    thresholds: list[Threshold] = Field(
        [0.6, 0.7, 0.7], min_length=3, max_length=3, description="The least score at each step of the cascade"
    )
    use_given_points: bool = Field(True, description="Take the dataset's five points instead of detecting")
    max_failures: float = Field(0.2, ge=0, le=1, description="The share of failed faces past which the run stops")
