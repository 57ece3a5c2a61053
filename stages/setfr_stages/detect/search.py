"""Running the detector, in shards, on the faces that the store lacks."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from setfr.faces import findings
from setfr.faces.columns import BOX
from setfr.hardware import release_memory
from setfr_stages.engine.job import Job
from setfr_stages.engine.originals import Originals, find_originals, to_try_again
from setfr_stages.engine.plans import DetectPlan
from setfr_stages.engine.tasks import run_shards
from setfr_stages.settings.detect import DetectSettings
from setfr_stages.storage.detect import FindingStore, finding_key
from setfr_stages.storage.first_release.rows import adopt_findings
from setfr_stages.storage.hashes import digest
from setfr_stages.storage.index import IndexFolder
from setfr_stages.storage.shards import recipe_folder

if TYPE_CHECKING:
    from setfr.faces.mtcnn import Mtcnn

RECIPE_VERSION = 1
"""Raise this when the same pictures and settings would give other findings."""

_SHARD_FACES = 256
_STRETCH_FRAMES = 2000  # Boxed frames need no following, so a long video of them is shared out in stretches.


def find_faces(faces: pl.DataFrame, job: Job[DetectPlan]) -> pl.DataFrame:
    """`face`, its `key` and a finding for each of an index's `faces`."""
    recipe, root = job.plan.detect.model_dump(include={"min_face", "max_side", "thresholds"}), job.inputs.index.root
    store = FindingStore(recipe_folder(job.work, "detect", recipe, RECIPE_VERSION))
    job.stores.append(store.folder)
    wanted = _keyed(faces, job.inputs.index)
    if RECIPE_VERSION == 1:
        adopt_findings(store, recipe, wanted.join(store.findings(), on="key", how="anti"), root)
    if len(todo := _left_to_do(wanted, store.findings(), root)):
        originals, shards = find_originals(todo, root, job.work, "searched for"), _split(todo, job.execution.workers)
        tasks = [
            (shard, originals.only(shard["path"]), job.plan.detect, job.execution.device, store) for shard in shards
        ]
        with _torch_threads_restored():
            run_shards(detect_shard, tasks, job.execution, "detect", list(map(len, shards)), release=_release)
    return wanted.select("face", "key").join(store.findings(), on="key", how="left")


def _left_to_do(wanted: pl.DataFrame, known: pl.DataFrame, root: Path) -> pl.DataFrame:
    unreadable = known.filter(pl.col("status").is_in(["missing", "unreadable"]))["key"]
    lacking = ~wanted["key"].is_in(known["key"].implode()) | to_try_again(wanted, unreadable, root)
    # A video's frames are followed together, so one that is lacking brings the others along.
    broken_track = pl.col("track").is_not_null() & pl.col("lacking").any().over("unit")
    todo = wanted.with_columns(lacking=lacking).filter(pl.col("lacking") | broken_track)
    return todo.unique("key", keep="first", maintain_order=True)


def _keyed(faces: pl.DataFrame, index: IndexFolder) -> pl.DataFrame:
    """Add `file` (absolute), `track`, `key` and `unit` (faces to keep in one shard)."""
    root, boxed = index.root, pl.all_horizontal(pl.col(BOX).is_finite()).fill_null(False)
    faces = faces.with_columns(
        *(pl.when(boxed).then(pl.col(name)) for name in BOX),
        file=pl.Series([str(root / path) for path in faces["path"]]),
    )
    return faces.join(_tracks(faces, index), on="face", how="left", maintain_order="left").with_columns(
        key=finding_key(),
        unit=pl.coalesce(
            pl.concat_str("file", "track", separator="|"),
            pl.concat_str("file", pl.col("frame").fill_null(0) // _STRETCH_FRAMES, separator="|"),
        ),
    )


def _tracks(faces: pl.DataFrame, index: IndexFolder) -> pl.DataFrame:
    """For video frames without a box, a digest of the frames that show that subject in that file."""
    frames = faces.filter(pl.col("frame").is_not_null() & pl.col("left").is_null())
    if frames.is_empty():
        return frames.select("face", track=pl.lit(None, pl.String)).clear()
    subjects = (
        index.members("template", "face")
        .join(index.templates("template", "subject"), on="template")
        .group_by("face")
        .agg(pl.col("subject").min())
    )
    tracks = frames.join(subjects, on="face", how="left").group_by("file", "subject").agg("face", "frame")
    digests = pl.Series([digest(sorted(set(numbers))) for numbers in tracks["frame"].to_list()])
    return tracks.select("face", track=digests).explode("face")


def _split(todo: pl.DataFrame, workers: int) -> list[pl.DataFrame]:
    """Shards of whole units, small enough to keep every worker busy and to lose little in a crash."""
    size = min(_SHARD_FACES, max(16, math.ceil(len(todo) / (8 * workers))))
    ordered = todo.sort("unit", "frame", "face").with_row_index("position")
    numbered = ordered.with_columns(shard=pl.col("position").min().over("unit") // size)
    return numbered.select("shard", "key", "path", "file", "frame", *BOX, "track").partition_by(
        "shard", include_key=False
    )


def detect_shard(
    shard: pl.DataFrame, originals: Originals, settings: DetectSettings, device: str, store: FindingStore
) -> None:
    """Detect and store one shard's faces."""
    import torch

    from setfr.faces.locate import Wanted, locate

    torch.set_num_threads(1)  # Shards run side by side, which suits these small networks better.
    detector = _detector(settings.min_face, tuple(settings.thresholds), device)
    wanted = [
        Wanted(file, frame, None if left is None else (left, top, right, bottom), track)
        for _, _, file, frame, left, top, right, bottom, track in shard.iter_rows()
    ]
    found = findings.as_table(locate(detector, wanted, settings.max_side))
    originals.check()
    store.append(shard.select("key").hstack(found))


@cache
def _detector(min_face: int, thresholds: tuple[float, ...], device: str) -> "Mtcnn":
    from setfr.faces.mtcnn import Mtcnn

    return Mtcnn(min_face, thresholds, device)


def _release() -> None:
    _detector.cache_clear()
    release_memory()


@contextmanager
def _torch_threads_restored() -> Iterator[None]:
    """Shards limit PyTorch to one thread; training later in this process wants them all."""
    import torch

    threads = torch.get_num_threads()
    try:
        yield
    finally:
        torch.set_num_threads(threads)
