"""Embedding the faces that the shard store lacks, and gathering the ones this dataset wants."""

import hashlib
import math
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from setfr.encoders import devices
from setfr.encoders.rows import RowFile
from setfr.errors import InputError
from setfr_stages import extract_worker
from setfr_stages.extract_worker import MATRIX, Failures
from setfr_stages.job import Job
from setfr_stages.progress import warn
from setfr_stages.shards import run_shards
from setfr_stages.store import ShardStore
from setfr_stages.tables import as_matrix, read_arrow, read_json, read_table, write_json

# A shard is what an interruption can cost: seconds to a minute of work.
CPU_SHARD = 256
GPU_SHARD = 16_384
LONG_RUN = 500
_KEY_BLOCK = 65_536


class Extracted(NamedTuple):
    """`row_of_face` leads from each face of the index to its row of `vectors`, or is -1."""

    vectors: RowFile
    row_of_face: NDArray[np.int64]
    failures: list[tuple[int, str, str]]
    embedded: int
    provider: str
    notes: list[str]


def embed_faces(job: Job) -> Extracted:
    """Each distinct crop is embedded once. Failures are not stored, so the next run tries them again."""
    encoder = job.plan["encoder"]
    recipe = {key: encoder[key] for key in ("hash", "flip", "runtime", "precision", "compile")}
    store = ShardStore(job.work, "extract", {**recipe, "code": job.plan["code"]})
    root = read_json(job.inputs["index"] / "index.json")["root"]
    files = read_table(job.inputs["index"] / "faces.parquet", ["face", "path", "frame", "file_size", "file_mtime"])
    faces = _usable_faces(job, root, files)
    missing = faces.filter(~pl.col("key").is_in(store.keys().cast(pl.Int64).implode()))
    missing = missing.unique("key", maintain_order=True).sort("path", "frame", maintain_order=True)

    notes = _check_conventions(job, store, root, faces, len(missing))
    failed = _embed(job, store, root, missing) if len(missing) else {}
    lost = faces.filter(pl.col("key").is_in(pl.Series(list(failed), dtype=pl.Int64).implode()))
    failures = [(face, *failed[key]) for face, key in lost.select("face", "key").iter_rows()]
    faces = faces.select("face", "key").join(lost.select("face"), on="face", how="anti")
    _stop_if_too_many(failures, files, faces["face"], job.plan["max_failures"])

    vectors, rows, providers = _gather(job, store, faces["key"].to_numpy())
    row_of_face = np.full(len(files), -1)
    row_of_face[faces["face"].to_numpy()] = rows
    return Extracted(vectors, row_of_face, failures, len(missing) - len(failed), ", ".join(providers), notes)


def _usable_faces(job: Job, root: str, files: pl.DataFrame) -> pl.DataFrame:
    """The faces to embed, each with a key of its file's identity, frame and transform."""
    faces = files.hstack(read_table(job.inputs["align"] / "faces.parquet", ["usable", *MATRIX])).filter("usable")
    keys = bytearray()
    for block in faces.iter_slices(_KEY_BLOCK):
        identities = block.select("path", "frame", "file_size", "file_mtime").iter_rows()
        for identity, matrix in zip(identities, block.select(MATRIX).to_numpy(order="c"), strict=True):
            keys += hashlib.blake2b(ascii((root, identity)).encode() + matrix.tobytes(), digest_size=8).digest()
    key = pl.Series("key", np.frombuffer(keys, "<i8"))
    return faces.select("face", "path", "frame", *MATRIX).with_columns(key)


def _check_conventions(job: Job, store: ShardStore, root: str, faces: pl.DataFrame, missing: int) -> list[str]:
    """Before a long run, and then from memory: whether other input conventions suit the model better."""
    memo = store.folder / "conventions.json"
    if not memo.is_file():
        if missing < LONG_RUN or job.plan["encoder"]["notice"]:
            return []
        from setfr_stages.extract_check import check_before_run

        write_json({"warnings": check_before_run(job, root, faces)}, memo)
    warnings: list[str] = read_json(memo)["warnings"]
    for text in warnings:
        warn(text)
    return warnings


def _embed(job: Job, store: ShardStore, root: str, faces: pl.DataFrame) -> Failures:
    execution, encoder = job.execution, job.plan["encoder"]
    # Loading the model apart from the shards brings errors and warnings before the wait, not after it.
    (ready,) = run_shards(extract_worker.load, [(encoder, execution)], execution, "extract: loading", unit="models")
    print(f"extract: embedding {len(faces):,} faces with {encoder['name']} on {ready.provider}", flush=True)
    workers = execution.workers
    if execution.scheduler:
        for note in ready.notes:
            warn(note)
        count = max(math.ceil(len(faces) / (GPU_SHARD if ready.on_gpu else CPU_SHARD)), min(32, len(faces) // 32))
    elif ready.on_gpu:
        workers = 2 * devices.gpu_count()  # One thread writes its shard while the other has the GPU.
        count = devices.gpu_count() * math.ceil(len(faces) / (GPU_SHARD * devices.gpu_count()))
    else:
        count = workers * math.ceil(len(faces) / (CPU_SHARD * workers))
    shards = list(faces.iter_slices(math.ceil(len(faces) / count)))
    tasks = [(encoder, execution, store, root, shard) for shard in shards]
    try:
        sizes = [len(shard) for shard in shards]
        results = run_shards(extract_worker.embed_shard, tasks, execution, "extract", sizes, workers=workers)
    finally:
        extract_worker.unload()
    if execution.scheduler:
        for note in sorted({note for _, notes in results for note in notes} - set(ready.notes)):
            warn(note)
    return {key: failure for failures, _ in results for key, failure in failures.items()}


def _stop_if_too_many(failures: list[tuple[int, str, str]], files: pl.DataFrame, kept: pl.Series, limit: float) -> None:
    """As in `detect`, a video counts once, and fails if none of its frames is among the `kept` faces."""
    if not failures:
        return
    still = pl.when(pl.col("frame").is_null()).then("face")
    usable = files.group_by("path", still=still).agg(usable=pl.col("face").is_in(kept.implode()).any())["usable"]
    lost, total = int((~usable).sum()), len(usable)
    counts = Counter(status for _, status, _ in failures)
    text = f"extract: {len(failures):,} faces were lost ({', '.join(f'{n:,} {s}' for s, n in counts.most_common())})"
    if lost / total > limit:
        examples = "".join(f"\n  {detail}" for _, _, detail in failures[:5])
        raise InputError(
            f"{text}. With earlier losses, photos and videos with no face are {lost / total:.1%} of {total:,}, "
            f"and detect.max_failures allows {limit:.1%}. Mend the files or raise it; finished work is kept.{examples}"
        )
    warn(f"{text}; failures.parquet lists them. The first: {failures[0][2]}")


def _gather(job: Job, store: ShardStore, keys: NDArray[Any]) -> tuple[RowFile, NDArray[np.int64], list[str]]:
    """Copy the stored embeddings of `keys` to one file, a shard at a time. Also each key's row, and who made them."""
    wanted, inverse = np.unique(keys, return_inverse=True)
    rows = np.full(len(wanted), -1)
    vectors, providers = RowFile.scratch(job.work), set()
    for file in store.files() if len(wanted) else []:
        stored = read_arrow(file, ["key"])["key"].to_numpy()
        places = np.searchsorted(wanted, stored).clip(max=len(wanted) - 1)
        new = (wanted[places] == stored) & (rows[places] < 0)
        if new.any():
            shard = read_arrow(file, ["provider", "embedding"])
            rows[places[new]] = vectors.count + np.arange(new.sum())
            vectors.append(as_matrix(shard["embedding"])[new])
            providers.add(shard["provider"][0].as_py())
    if (rows < 0).any():
        vectors.close()
        raise InputError(
            f"{store.folder} lacks {(rows < 0).sum():,} embeddings that were just computed. "
            "On a cluster, every worker must see this folder under the same path."
        )
    return vectors, rows[inverse], sorted(providers)
