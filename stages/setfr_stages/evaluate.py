"""The `evaluate` stage: from pooled vectors to metrics, intervals, curves and exports."""

from pathlib import Path

import polars as pl

from setfr.errors import InputError
from setfr.evaluation import exports
from setfr.evaluation.details import accuracy_by_bins, worst_errors
from setfr.evaluation.differences import differences
from setfr.evaluation.evaluator import Evaluator, Variant
from setfr.evaluation.readings import Metrics
from setfr.evaluation.scores import best_pair_scorer, pooled_scorer
from setfr.evaluation.subset import choose_subset, read_subset, under_ids
from setfr.metrics.scoring import Scorer
from setfr_stages.engine.job import Job
from setfr_stages.engine.plans import EvaluatePlan
from setfr_stages.engine.progress import warn
from setfr_stages.storage.evaluate import EvaluateFolder

_SHARED_SETTINGS = ("replicates", "seed", "subset_share", "subset_min_faces", "subset_pairs", "subset_file")


def run(job: Job[EvaluatePlan]) -> None:
    out, settings = EvaluateFolder(job.out), job.plan.evaluate
    evaluator, variant = evaluator_for(job), variant_of(job)
    protocol, result = evaluator.protocol, evaluator.evaluate(variant)
    for note in result.metrics["notes"]:
        warn(note)
    out.write_metrics(result.metrics | job.inputs.aggregate.marks, result.curves)
    out.write_details(accuracy_by_bins(protocol, result), worst_errors(protocol, result))
    out.write_subset(under_ids(evaluator.subset, protocol))
    if settings.export_scores:
        out.write_scores(exports.pair_scores(protocol, result.scores))
    if settings.export_candidates:
        if not protocol.searches:
            warn("evaluate.export_candidates is set, but the dataset has no gallery and probes: the file is empty.")
        out.write_candidates(exports.candidates(protocol, variant.scorer(), settings.export_candidates))


def evaluate_many(jobs: list[Job[EvaluatePlan]], baseline: int = 0) -> list[Metrics]:
    """Each variant's metrics, with its "curves" and its paired "difference" from the baseline. Writes nothing.

    The jobs share one protocol. The baseline's bursty subset and bootstrap draws serve them all.
    """
    for job in jobs:
        _check_comparable(job, jobs[baseline])
    evaluator, variants, rates = evaluator_for(jobs[baseline]), [], []
    for job in jobs:
        result = evaluator.evaluate(variant_of(job))
        variants.append({**result.metrics, **job.inputs.aggregate.marks, "curves": result.curves})
        rates.append(result.rates)
        del result  # one variant's scores in memory at a time
    return [one | {"difference": differences(own, rates[baseline])} for one, own in zip(variants, rates, strict=True)]


def evaluator_for(job: Job[EvaluatePlan]) -> Evaluator:
    settings, protocol = job.plan.evaluate, job.inputs.index.protocol()
    pooled = job.inputs.aggregate.templates("faces", "burst_degree")
    if settings.subset_file:
        subset = read_subset(protocol, pooled, Path(settings.subset_file))
    else:
        subset = choose_subset(protocol, pooled, settings.subset_share, settings.subset_min_faces)
    return Evaluator(protocol, subset, settings.subset_pairs, settings.replicates, settings.seed)


def variant_of(job: Job[EvaluatePlan]) -> Variant:
    inputs, settings = job.inputs, job.plan.evaluate
    pooled = inputs.aggregate.templates("faces", "burst_degree", "failed")
    if settings.matching == "best_pair":
        pooled = pooled.with_columns(failed=pl.col("faces") == 0)

    def scorer() -> Scorer:
        if settings.matching == "best_pair":
            embeddings = (part.embeddings() for part in inputs.extract.partitions())
            return best_pair_scorer(embeddings, pooled["faces"].to_numpy())
        return pooled_scorer(inputs.aggregate.vectors(), pooled["failed"].to_numpy(), inputs.aggregate.cohort())

    return Variant(scorer, pooled, inputs.statuses(), settings.far_rule, settings.matching)


def _check_comparable(job: Job[EvaluatePlan], baseline: Job[EvaluatePlan]) -> None:
    """A paired difference needs the same comparisons on both sides."""
    if table := job.inputs.index.differs_from(baseline.inputs.index):
        raise InputError(
            f"A variant's {table} differ from the baseline's, so their results cannot be paired. "
            "Compare variants on one dataset and protocol."
        )
    for key in _SHARED_SETTINGS:
        if getattr(job.plan.evaluate, key) != getattr(baseline.plan.evaluate, key):
            warn(f"evaluate.{key} differs between variants. The baseline's is used for all.")
