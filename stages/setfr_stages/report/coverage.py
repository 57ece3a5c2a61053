"""What became of each face, and which were lost."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from setfr_stages.engine.job import Job
from setfr_stages.engine.plans import ReportPlan

LISTED = 200
_CLEAN = ("detected", "given")
_MEANINGS = {
    "detected": "Found by the detector",
    "given": "Given by the dataset",
    "box_fallback": "Not found; the dataset's box was used",
    "no_face": "No face found",
    "too_small": "Face too small",
    "unreadable": "File unreadable",
    "missing": "File missing",
    "too_large": "Image too large",
    "box_outside": "Box outside the image",
}


@dataclass(frozen=True)
class Coverage:
    """Counts of distinct faces by outcome, and the first `LISTED` of those that went wrong."""

    faces: int
    used: int
    outcomes: list[dict[str, Any]]
    problems: int
    listed: list[dict[str, Any]]


def read_coverage(job: Job[ReportPlan]) -> Coverage:
    faces = job.inputs.statuses("detail").with_columns(meaning=pl.col("status").replace(_MEANINGS))
    outcomes = faces.group_by("meaning", "usable").len("count")
    problems = faces.filter(~pl.col("status").is_in(_CLEAN) | ~pl.col("usable")).sort("usable", "face")
    listed = []
    if problems.height and job.plan.report.faces:
        files = job.inputs.index.faces("face", "path", "frame")
        listed = problems.head(LISTED).join(files, on="face", maintain_order="left").to_dicts()
    return Coverage(
        faces=faces.height,
        used=int(faces["usable"].sum()),
        outcomes=outcomes.sort("usable", "count", "meaning", descending=[True, True, False]).to_dicts(),
        problems=problems.height,
        listed=listed,
    )
