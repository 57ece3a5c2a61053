"""The aggregate stage: pool every template, one task per partition of embeddings.

Each task leaves a piece per variant under `job.work`, so an interrupted run continues from the
partitions it finished. The pieces are removed once they have been joined. Burst degrees and
groups are kept there, a few bytes a face, since a new method or λ leaves them as they are.
"""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from setfr.errors import InputError
from setfr.learning.scorers import load_scorer
from setfr.pooling.api import find_method
from setfr.pooling.names import METHODS
from setfr_stages.aggregate_partition import pool_partition
from setfr_stages.aggregate_quality import length_statistics, partitions, quality_notes, training_side
from setfr_stages.aggregate_scores import column_scores
from setfr_stages.aggregate_variant import Variant
from setfr_stages.aggregate_whitening import training_whitening
from setfr_stages.job import Job
from setfr_stages.progress import warn
from setfr_stages.settings.aggregate import AggregateSettings
from setfr_stages.shards import run_shards
from setfr_stages.tables import as_matrix, digest, read_arrow, read_table, vectors_column, write_json, write_table


def run(job: Job) -> None:
    """Write templates.parquet, faces.parquet and aggregate.json."""
    run_many([job])


def run_many(jobs: list[Job]) -> None:
    """Run variants that share `inputs["extract"]`, reading each partition once for all of them."""
    if not jobs:
        return
    if len({job.inputs["extract"] for job in jobs}) > 1:
        raise ValueError("Variants pooled in one pass must share their embeddings.")
    parts = partitions(jobs[0].inputs["extract"])
    sizes = [pq.read_metadata(part).num_rows for part in parts]
    if not any(sizes):
        raise InputError("aggregate: no face has an embedding, so there is nothing to pool. Check the dataset.")

    one_per_source = {job.inputs.get("train_extract"): job for job in jobs}
    statistics = {source: length_statistics(job.inputs) for source, job in one_per_source.items()}
    variants = [_variant(job, *statistics[job.inputs.get("train_extract")]) for job in jobs]
    distinct = list({variant.folder: variant for variant in variants}.values())
    for note in dict.fromkeys(note for variant in distinct for note in quality_notes(variant)):
        warn(note)

    waiting = [
        ((part, missing), size)
        for part, size in zip(parts, sizes, strict=True)
        if size and (missing := [variant for variant in distinct if not variant.pieces(part)[0].exists()])
    ]
    tasks, counts = [task for task, _ in waiting], [size for _, size in waiting]
    run_shards(pool_partition, tasks, jobs[0].execution, "aggregate", counts)

    for job, variant in zip(jobs, variants, strict=True):
        _join(job, variant, [part for part, size in zip(parts, sizes, strict=True) if size])
    for variant in distinct:
        shutil.rmtree(variant.folder)


def _variant(job: Job, norm_mean: float, norm_std: float) -> Variant:
    """What the tasks need to know of a job. Its folder is named after all that decides its pieces."""
    settings = AggregateSettings.model_validate(job.plan["aggregate"])
    find_method(settings.method)  # a plug-in that does not load fails here, before any work
    weights = job.inputs["train"] / "weights.safetensors" if settings.learn else None
    scorer = load_scorer(weights) if weights and weights.is_file() else None
    if settings.learn and (scorer is None or scorer.kind != settings.learn):
        raise InputError(f"aggregate: there are no trained {settings.learn} weights. Run the train stage first.")

    embeddings = _stamps(partitions(job.inputs["extract"]))
    trained = _stamps([*partitions(training_side(job.inputs)[1]), *([weights] if weights else [])])
    folder = job.work / "aggregate" / digest([job.plan, embeddings, trained, norm_mean, norm_std])
    bursts = job.work / "bursts" / digest([job.plan.get("code"), embeddings, settings.k, settings.beta])
    scores = whitening = None
    if settings.quality == "column":
        scores = folder / "scores.parquet"
        write_table(column_scores(job.inputs, settings.quality_file), scores)
    if settings.method in METHODS and METHODS[settings.method].whitening:
        matrix = training_whitening(job.inputs, scorer)
        if matrix is not None:
            whitening = folder / "whitening.parquet"
            write_table(pa.table({"row": vectors_column(matrix)}), whitening)
    return Variant(settings, folder, bursts, norm_mean, norm_std, weights, scores, whitening)


def _stamps(files: list[Path]) -> list[tuple[str, int, int]]:
    return [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files]


def _join(job: Job, variant: Variant, parts: list[Path]) -> None:
    """Lay the pieces out row for row with the index's templates. Those with no piece have failed."""
    count = len(read_table(job.inputs["index"] / "templates.parquet", ["template"]))
    faces, degree = np.zeros(count, np.int32), np.zeros(count, np.float32)
    vectors = np.zeros((count, 0), np.float32)
    for part in parts:
        piece = read_arrow(variant.pieces(part)[0])
        numbers, pooled = piece["template"].to_numpy(), as_matrix(piece["vector"])
        if faces[numbers].any():
            raise InputError(f"{part}: holds part of a template that is also in another partition. Rerun extract.")
        if not vectors.size:
            vectors = np.zeros((count, pooled.shape[1]), np.float32)
        vectors[numbers] = pooled
        faces[numbers] = piece["faces"].to_numpy()
        degree[numbers] = piece["burst_degree"].to_numpy()

    failed = ~vectors.any(axis=1)
    templates = {
        "template": np.arange(count, dtype=np.int32),
        "faces": faces,
        "burst_degree": pa.array(degree, mask=faces == 0),
        "failed": failed,
        "vector": vectors_column(vectors),
    }
    write_table(pa.table(templates), job.out / "templates.parquet")
    per_face = pl.concat(read_table(variant.pieces(part)[1]) for part in parts)
    write_table(per_face.sort("template", maintain_order=True), job.out / "faces.parquet")

    notes = quality_notes(variant)
    if variant.settings.method == "auto" and not variant.whitening:
        notes.append("There are no training people apart from the tested ones, so auto ran without its whitening.")
    if cancelled := int((failed & (faces > 0)).sum()):
        notes.append(f"In {cancelled} of the templates the weighted faces sum to zero. They count as failed.")
        warn(notes[-1])
    summary = {"method": variant.settings.method, "norm_mean": variant.norm_mean, "norm_std": variant.norm_std}
    write_json({**summary, "notes": notes}, job.out / "aggregate.json")
