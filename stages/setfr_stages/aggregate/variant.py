"""All that is settled about one way of pooling before its tasks start."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl

from setfr.burst.arrays import Floats, unit
from setfr.calibration.quality import LengthScale, face_quality, length_scale
from setfr.calibration.whitening import fit_whitening, templates_to_fit
from setfr.datasets.tables.scores import column_scores
from setfr.errors import InputError
from setfr.learning.scorers import Scorer
from setfr.pooling.api import find_method
from setfr.pooling.apply import Pooling
from setfr.pooling.names import METHODS
from setfr_stages.engine.job import Job
from setfr_stages.engine.plans import AggregatePlan
from setfr_stages.settings.aggregate import AggregateSettings
from setfr_stages.storage.aggregate import Bursts, Pieces
from setfr_stages.storage.inputs import Inputs
from setfr_stages.storage.weights import load_scorer


@dataclass(frozen=True)
class Variant:
    """Small enough to send to a cluster's workers: anything large is on disk."""

    plan: AggregatePlan
    work: Path
    pieces: Pieces
    bursts: Bursts
    scale: LengthScale
    weights: Path | None
    warnings: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    """These go to the report only."""

    @property
    def settings(self) -> AggregateSettings:
        return self.plan.aggregate

    def pooling(self, members: pl.DataFrame) -> Pooling:
        """As the library takes it, for the `members` of one partition."""
        scorer = load_scorer(self.weights) if self.weights else None
        return Pooling(
            find_method(self.settings.method),
            replace(self.settings.options(), scorer=scorer, whitening=self.pieces.whitening()),
            face_quality(self.settings.quality, members, self.scale, self.pieces.qualities()),
        )


def prepare(jobs: Sequence[Job[AggregatePlan]]) -> list[Variant]:
    one_per_source = {job.inputs.training_extract: job for job in jobs}
    scales = {source: _length_scale(job) for source, job in one_per_source.items()}
    return [_variant(job, scales[job.inputs.training_extract]) for job in jobs]


def _variant(job: Job[AggregatePlan], scale: LengthScale) -> Variant:
    settings, inputs = job.plan.aggregate, job.inputs
    find_method(settings.method)  # a plug-in that does not load fails here, before any work
    scorer = _trained(inputs, settings.learn) if settings.learn else None
    weights = inputs.train.weights if scorer else None
    pieces, bursts = (
        Pieces(job.work, job.key),
        Bursts(job.work, inputs.extract, [job.plan.code, settings.k, settings.beta]),
    )
    variant = Variant(job.plan, job.work, pieces, bursts, scale, weights, _quality_warnings(settings, scale))
    if settings.quality == "column":
        pieces.write_qualities(_given_qualities(inputs, settings.quality_file))
    if settings.method in METHODS and METHODS[settings.method].whitening:
        people = inputs.training_people(job.plan.unrelated_ids)
        if people.left_out:
            variant.warnings.append(f"{people.overlap}, and were left out of the whitening. {people.way_out}")
        if (matrix := _whitening(inputs, people.templates, scorer)) is not None:
            pieces.write_whitening(matrix)
        else:
            variant.remarks.append(
                "There are no training people apart from the tested ones, so auto ran without its whitening."
            )
    return variant


def _length_scale(job: Job[AggregatePlan]) -> LengthScale:
    """Lengths say nothing of who a face is, so people who are also tested count here."""
    offered = job.inputs.training_people(job.plan.unrelated_ids).offered
    return length_scale(job.inputs.training_extract.members("template", "norm"), offered)


def _trained(inputs: Inputs, kind: str) -> Scorer:
    scorer = load_scorer(inputs.train.weights) if inputs.train.weights.is_file() else None
    if scorer is None or scorer.kind != kind:
        raise InputError(f"aggregate: there are no trained {kind} weights. Run the train stage first.")
    return scorer


def _given_qualities(inputs: Inputs, file: str | None) -> pl.DataFrame:
    """Only a face with an embedding needs one. A video's row holds many faces."""
    index, embedded = inputs.index, inputs.extract.members("row", "face")
    rows = index.members("face", "row", "quality").join(embedded, on=["row", "face"], how="semi")
    rows = rows.unique(["row", "face"]).join(index.faces("face", "path", "frame"), on="face").sort("row", "face")
    return column_scores(rows, Path(file) if file else None, index.root, index.source_rows)


def _whitening(inputs: Inputs, training: pl.DataFrame, scorer: Scorer | None) -> Floats | None:
    """Fitted after the scorer's projection."""
    if training.is_empty():
        return None
    inputs.check_one_encoder()
    templates = inputs.training_extract.templates(templates_to_fit(training))
    faces = (unit(embeddings.astype(np.float64)) for _, embeddings in templates)
    return fit_whitening(map(scorer.project, faces) if scorer else faces)


def _quality_warnings(settings: AggregateSettings, scale: LengthScale) -> list[str]:
    """What the user should know about a quality source that does not do what they may expect."""
    warnings = []
    if settings.reads_quality and settings.quality == "norm" and not scale.varies:
        warnings.append(
            "The embeddings all have the same length, so aggregate.quality=norm gives every face quality 1. "
            "Supply unnormalised embeddings, or choose another quality source."
        )
    if settings.quality_file and settings.quality != "column":
        warnings.append(
            f"aggregate.quality_file is not read, since aggregate.quality is {settings.quality}, not column."
        )
    return warnings
