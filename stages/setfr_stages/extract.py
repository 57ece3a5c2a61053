"""The `extract` stage: an embedding for each usable member of each template, as Parquet partitions."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from setfr.errors import InputError
from setfr_stages.job import Job
from setfr_stages.progress import Progress, warn
from setfr_stages.tables import read_json, read_table, vectors_column, write_json, write_table

PARTITION_ROWS = 16_384
FAILURES = pl.Schema({"face": pl.Int32, "status": pl.String, "detail": pl.String})
_MAX_WRITERS = 4  # Each holds a few copies of a partition.

Take = Callable[[NDArray[Any]], NDArray[np.float32]]


def run(job: Job) -> None:
    encoder = job.plan["encoder"]
    if encoder["notice"]:
        warn(encoder["notice"])
    summary = _from_file(job) if encoder["name"] == "precomputed" else _from_images(job)
    write_json(summary, job.out / "extract.json")


def _from_file(job: Job) -> dict[str, Any]:
    from setfr.encoders.precomputed import Precomputed

    encoder = job.plan["encoder"]
    path = Path(encoder["path"])
    with Precomputed(path, job.work, flip=encoder["flip"], flip_appended=encoder["flip_appended"]) as source:
        source.require_rows(read_json(job.inputs["index"] / "index.json")["source_rows"])
        for note in source.notes:
            warn(note)
        members = _members(job, read_table(job.inputs["align"] / "faces.parquet", ["usable"])["usable"].to_numpy())
        _write_partitions(job, members, members["row"].to_numpy(), source.take)
    write_table(pl.DataFrame(schema=FAILURES), job.out / "failures.parquet")
    return {"dim": source.dim, "rows": len(members), "embedded": 0, "provider": "precomputed", "notes": source.notes}


def _from_images(job: Job) -> dict[str, Any]:
    from setfr_stages.extract_images import embed_faces

    result = embed_faces(job)
    with closing(result.vectors):
        members = _members(job, result.row_of_face >= 0)
        _write_partitions(job, members, result.row_of_face[members["face"].to_numpy()], result.vectors.take)
    write_table(pl.DataFrame(result.failures, schema=FAILURES, orient="row"), job.out / "failures.parquet")
    return {
        "dim": result.vectors.width,
        "rows": len(members),
        "embedded": result.embedded,
        "provider": result.provider,
        "notes": result.notes,
    }


def _members(job: Job, usable: NDArray[np.bool_]) -> pl.DataFrame:
    """The members whose face is `usable`, sorted by template, with the partitions' scalar columns."""
    members = read_table(job.inputs["index"] / "members.parquet")
    members = members.filter(usable[members["face"].to_numpy()])
    if members.is_empty():
        raise InputError("extract: no template has a usable face. Check the dataset's images, boxes and points.")
    scores = read_table(job.inputs["detect"] / "faces.parquet", ["score"])["score"].cast(pl.Float32).fill_null(1)
    members = members.with_columns(score=scores.gather(members["face"]))
    return members.select("template", "face", "medium", "row", "score", "quality")


def partition_edges(templates: NDArray[Any], rows: int) -> list[int]:
    """Where to cut sorted `templates`, ends included: at the start of the template in every `rows`-th row."""
    starts = np.searchsorted(templates, templates[::rows])
    return [*np.unique(starts).tolist(), len(templates)]


def _write_partitions(job: Job, members: pl.DataFrame, sources: NDArray[Any], take: Take) -> None:
    """Member i's embedding is `take(sources[i])`. Only the partitions being written are in memory."""
    edges = partition_edges(members["template"].to_numpy(), PARTITION_ROWS)

    def write(number: int) -> int:
        start, stop = edges[number : number + 2]
        vectors = take(sources[start:stop])
        table = members[start:stop].to_arrow()
        table = table.append_column("norm", pa.array(np.sqrt(np.einsum("ij,ij->i", vectors, vectors))))
        write_table(table.append_column("embedding", vectors_column(vectors)), job.out / f"part-{number:05d}.parquet")
        return stop - start

    with (
        Progress("extract: writing", len(members), "rows") as progress,
        ThreadPoolExecutor(min(job.execution.workers, _MAX_WRITERS)) as pool,
    ):
        for count in pool.map(write, range(len(edges) - 1)):
            progress.advance(count)
