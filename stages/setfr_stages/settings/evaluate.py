"""The `evaluate` section: how templates are scored and which numbers are reported."""

from typing import Literal

from pydantic import Field

from setfr_stages.settings.base import FilePath, Section


class EvaluateSettings(Section):
    """See docs/metrics.md for what each setting means."""

    far_rule: Literal["at_most", "nearest"] = "at_most"
    matching: Literal["pooled", "best_pair"] = "pooled"
    replicates: int = Field(200, ge=0, le=10_000)
    seed: int = Field(0, ge=0)
    subset_share: float = Field(0.21623, ge=0, le=1)  # 5,000 of IJB-C's 23,124 templates
    subset_min_faces: int = Field(2, ge=1)
    subset_pairs: Literal["either", "both"] = "either"
    subset_file: FilePath | None = None
    export_scores: bool = False
    export_candidates: int = Field(0, ge=0)
