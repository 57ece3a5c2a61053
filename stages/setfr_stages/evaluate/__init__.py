"""The `evaluate` stage: from pooled vectors to metrics, intervals, curves and exports."""

from typing import Any

import polars as pl

from setfr.metrics.intervals import interval
from setfr_stages.evaluate.details import accuracy_by_bins, worst_errors
from setfr_stages.evaluate.evaluator import Evaluator
from setfr_stages.evaluate.exports import export_candidates, export_scores
from setfr_stages.evaluate.sections import Rate
from setfr_stages.evaluate.subset import save_subset
from setfr_stages.job import Job
from setfr_stages.progress import warn
from setfr_stages.tables import write_csv, write_json, write_table

__all__ = ["evaluate_many", "run"]


def run(job: Job) -> None:
    evaluator = Evaluator(job)
    protocol, settings = evaluator.protocol, job.plan["evaluate"]
    result = evaluator.evaluate(job)
    for note in result.metrics["notes"]:
        warn(note)
    write_json(result.metrics, job.out / "metrics.json")
    for name, curve in result.curves.items():
        write_csv(pl.DataFrame(curve), job.out / f"{name}.csv")
    write_json(accuracy_by_bins(protocol, result), job.out / "details.json")
    write_table(worst_errors(protocol, result), job.out / "errors.parquet")
    save_subset(evaluator.subset, protocol, job.out / "bursty_subset.csv")
    if settings["export_scores"]:
        export_scores(protocol, result.scores, job.out / "pair_scores.parquet")
    if settings["export_candidates"]:
        export_candidates(protocol, job, job.out / "candidates.parquet")


def evaluate_many(jobs: list[Job], baseline: int = 0) -> list[dict[str, Any]]:
    """Each variant's metrics, with its "curves" and its paired "difference" from the baseline. Writes nothing.

    The jobs share one protocol. The baseline's bursty subset and bootstrap draws serve them all.
    """
    evaluator = Evaluator(jobs[baseline])
    for job in jobs:
        evaluator.check_comparable(job)
    variants, rates = [], []
    for job in jobs:
        result = evaluator.evaluate(job)
        variants.append({**result.metrics, "curves": result.curves})
        rates.append(result.rates)
        del result  # one variant's scores in memory at a time
    for variant, own in zip(variants, rates, strict=True):
        variant["difference"] = {key: _difference(own[key], base) for key, base in rates[baseline].items()}
    return variants


def _difference(rate: Rate, baseline: Rate) -> dict[str, float | None]:
    low, high = interval(rate.replicates - baseline.replicates) or (None, None)
    return {"value": rate.value - baseline.value, "low": low, "high": high}
