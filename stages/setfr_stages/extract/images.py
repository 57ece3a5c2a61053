"""Embedding the faces that the store lacks, and gathering the ones this dataset wants."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from setfr import hardware
from setfr.encoders.rows import RowFile
from setfr.errors import InputError
from setfr.faces.failures import losses
from setfr_stages.engine.job import Job
from setfr_stages.engine.plans import ExtractPlan
from setfr_stages.engine.progress import warn
from setfr_stages.engine.tasks import run_shards
from setfr_stages.extract import worker
from setfr_stages.extract.worker import Failures
from setfr_stages.storage.embeddings import EmbeddingStore, crop_keys
from setfr_stages.storage.extract import Failure

RECIPE_VERSION = 1
"""Raise this when the same picture, transform and encoder would give another embedding."""

# A shard is what an interruption can cost: seconds to a minute of work.
CPU_SHARD = 256
GPU_SHARD = 16_384
LONG_RUN = 500


class Extracted(NamedTuple):
    """`row_of_face` leads from each face of the index to its row of `vectors`, or is -1."""

    vectors: RowFile
    row_of_face: NDArray[np.int64]
    failures: list[Failure]
    embedded: int
    provider: str
    notes: list[str]


def embed_faces(job: Job[ExtractPlan]) -> Extracted:
    """Each distinct crop is embedded once. Failures are not stored, so the next run tries them again."""
    recipe = job.plan.encoder.model_dump(include={"hash", "flip", "runtime", "precision", "compile"})
    store = EmbeddingStore(job.work, recipe, RECIPE_VERSION)
    job.stores.append(store.folder)
    crops = job.inputs.crops("file_size", "file_mtime")
    faces = crops.filter("usable")
    faces = faces.with_columns(crop_keys(faces, job.inputs.index.root))
    missing = faces.filter(~pl.col("key").is_in(store.keys().implode()))
    missing = missing.unique("key", maintain_order=True).sort("path", "frame", maintain_order=True)

    notes = _check_conventions(job, store, faces, len(missing))
    failed = _embed(job, store, missing) if len(missing) else {}
    lost = pl.col("key").is_in(pl.Series(list(failed), dtype=pl.Int64).implode())
    failures = [(face, *failed[key]) for face, key in faces.filter(lost).select("face", "key").iter_rows()]
    kept = faces.filter(~lost)
    _check_failures(failures, crops.with_columns(usable=pl.col("face").is_in(kept["face"].implode())), job.plan)

    vectors, rows, providers = store.gather(kept["key"].to_numpy())
    row_of_face = np.full(len(crops), -1)
    row_of_face[kept["face"].to_numpy()] = rows
    return Extracted(vectors, row_of_face, failures, len(missing) - len(failed), ", ".join(providers), notes)


def _check_conventions(job: Job[ExtractPlan], store: EmbeddingStore, faces: pl.DataFrame, missing: int) -> list[str]:
    """Before a long run, and then from memory: whether other input conventions suit the model better."""
    if store.warnings() is None and missing >= LONG_RUN and not job.plan.encoder.notice:
        from setfr_stages.extract.check import check_before_run

        store.remember(check_before_run(job, faces))
    warnings = store.warnings() or []
    for text in warnings:
        warn(text)
    return warnings


def _embed(job: Job[ExtractPlan], store: EmbeddingStore, faces: pl.DataFrame) -> Failures:
    execution, encoder = job.execution, job.plan.encoder
    # Loading the model apart from the shards brings errors and warnings before the wait, not after it.
    (ready,) = run_shards(worker.load, [(encoder, execution)], execution, "extract: loading", unit="models")
    print(f"extract: embedding {len(faces):,} faces with {encoder.name} on {ready.provider}", flush=True)
    workers = execution.workers
    if execution.scheduler:
        for note in ready.notes:
            warn(note)
        count = max(math.ceil(len(faces) / (GPU_SHARD if ready.on_gpu else CPU_SHARD)), min(32, len(faces) // 32))
    elif ready.on_gpu:
        workers = 2 * hardware.gpu_count()  # One thread writes its shard while the other has the GPU.
        count = hardware.gpu_count() * math.ceil(len(faces) / (GPU_SHARD * hardware.gpu_count()))
    else:
        count = workers * math.ceil(len(faces) / (CPU_SHARD * workers))
    shards = list(faces.iter_slices(math.ceil(len(faces) / count)))
    tasks = [(encoder, execution, store, job.inputs.index.root, shard) for shard in shards]
    try:
        sizes = [len(shard) for shard in shards]
        results = run_shards(worker.embed_shard, tasks, execution, "extract", sizes, workers=workers)
    finally:
        worker.unload()
    if execution.scheduler:
        for note in sorted({note for _, notes in results for note in notes} - set(ready.notes)):
            warn(note)
    return {key: failure for failures, _ in results for key, failure in failures.items()}


def _check_failures(failures: list[Failure], faces: pl.DataFrame, plan: ExtractPlan) -> None:
    """Warn of lost faces, and stop if they and the detector's together pass `detect.max_failures`."""
    if not failures:
        return
    counts, lost = Counter(status for _, status, _ in failures), losses(faces)
    text = f"extract: {len(failures):,} faces were lost ({', '.join(f'{n:,} {s}' for s, n in counts.most_common())})"
    if lost.exceed(plan.max_failures):
        examples = "".join(f"\n  {detail}" for _, _, detail in failures[:5])
        raise InputError(
            f"{text}. With earlier losses, photos and videos with no face are {lost.share:.1%} of {lost.total:,}, "
            f"and detect.max_failures allows {plan.max_failures:.1%}. "
            f"Mend the files or raise it; finished work is kept.{examples}"
        )
    warn(f"{text}. The report lists them. The first: {failures[0][2]}")
