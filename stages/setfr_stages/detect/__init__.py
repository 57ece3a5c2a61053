"""The `detect` stage: a box, five points, a score and a status for every distinct face."""

import polars as pl

from setfr.faces import findings
from setfr_stages.detect.failures import check_failures
from setfr_stages.detect.search import find_faces
from setfr_stages.engine.job import Job
from setfr_stages.engine.plans import DetectPlan
from setfr_stages.storage.detect import DetectFolder


def run(job: Job[DetectPlan]) -> None:
    plan, faces = job.plan, job.inputs.index.faces()
    found = findings.without_pixels(faces, plan.images, plan.aligned, plan.detect.use_given_points)
    found = found.with_columns(key=pl.lit(None, pl.String))
    if len(unsettled := faces.filter(found["status"].is_null())):
        found = pl.concat([found.drop_nulls("status"), find_faces(unsettled, job).select(found.columns)]).sort("face")
    found = found.with_columns(usable=pl.col("status").is_in(findings.USABLE))
    check_failures(faces.select("path", "frame").hstack(found), plan.detect.max_failures, job.work)
    DetectFolder(job.out).write(found)
