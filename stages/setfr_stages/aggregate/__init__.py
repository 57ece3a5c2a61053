"""The `aggregate` stage: pool every template, one task per partition of embeddings.

Each task leaves a piece per variant under `job.work`, so an interrupted run continues from the
partitions it finished. The pieces are removed once they have been joined.
"""

from setfr.errors import InputError
from setfr_stages.aggregate.partition import pool_partition
from setfr_stages.aggregate.variant import Variant, prepare
from setfr_stages.engine.job import Job
from setfr_stages.engine.plans import AggregatePlan
from setfr_stages.engine.progress import warn
from setfr_stages.engine.tasks import run_shards
from setfr_stages.storage.aggregate import AggregateFolder
from setfr_stages.storage.extract import Partition


def run(*jobs: Job[AggregatePlan]) -> None:
    """Pool variants that share their embeddings, reading each partition once for all of them."""
    if len({job.inputs.extract for job in jobs}) > 1:
        raise ValueError("Variants pooled in one pass must share their embeddings.")
    parts = [part for part in jobs[0].inputs.extract.partitions() if len(part)]
    if not parts:
        raise InputError("aggregate: no face has an embedding, so there is nothing to pool. Check the dataset.")
    variants = prepare(jobs)
    distinct = list({variant.pieces.folder: variant for variant in variants}.values())
    for note in dict.fromkeys(note for variant in distinct for note in variant.warnings):
        warn(note)

    tasks = [(part, left) for part in parts if (left := [one for one in distinct if not one.pieces.has(part)])]
    run_shards(pool_partition, tasks, jobs[0].execution, "aggregate", [len(part) for part, _ in tasks])

    for job, variant in zip(jobs, variants, strict=True):
        _store(job, variant, parts)
    for variant in distinct:
        variant.pieces.remove()


def _store(job: Job[AggregatePlan], variant: Variant, parts: list[Partition]) -> None:
    joined = variant.pieces.join(parts, len(job.inputs.index.templates("template")))
    notes = [*variant.warnings, *variant.remarks]
    if cancelled := int((joined.failed & (joined.sizes > 0)).sum()):
        notes.append(f"In {cancelled} of the templates the weighted faces sum to zero. They count as failed.")
        warn(notes[-1])
    AggregateFolder(job.out).write(joined, variant.settings.method, variant.scale, notes)
