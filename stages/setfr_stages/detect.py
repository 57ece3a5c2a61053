"""The `detect` stage: a box, five points, a score and a status for every distinct face."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from setfr.errors import InputError
from setfr_stages.job import Job
from setfr_stages.progress import warn
from setfr_stages.shards import run_shards
from setfr_stages.store import ShardStore
from setfr_stages.tables import digest, read_json, read_table, write_csv, write_table

if TYPE_CHECKING:
    from setfr.faces.mtcnn import Mtcnn

BOX = ["left", "top", "right", "bottom"]
POINTS = [f"{axis}{number}" for number in range(1, 6) for axis in "xy"]
USABLE = ["detected", "given", "box_fallback"]

_NUMBERS = [*BOX, *POINTS, "score"]
_FINDING = pl.Schema({"status": pl.String(), "detail": pl.String(), **dict.fromkeys(_NUMBERS, pl.Float32())})
_RETRIED = ["missing", "unreadable"]  # Never stored: the fault may be a permission or a network disk's.
_SHARD_FACES = 256
_STRETCH_FRAMES = 2000  # Boxed frames need no following, so a long video of them is shared out in stretches.
_ADVICE = {
    "missing": "Check dataset.root and the paths in the dataset.",
    "unreadable": "Copy the files again, or save them as JPEG, PNG or MP4.",
    "too_large": "Shrink the pictures.",
    "too_small": "Check that boxes are in pixels; for ready crops set dataset.aligned=true.",
    "box_outside": "Check that boxes are in pixels of the upright picture.",
    "no_face": "For ready crops set dataset.aligned=true; for small faces in large photos raise detect.max_side.",
}


def run(job: Job) -> None:
    faces = read_table(job.inputs["index"] / "faces.parquet")
    found = _settle_without_pixels(faces, job.plan)
    open_faces = faces.filter(found["status"].is_null())
    if len(open_faces):
        found = pl.concat([found.drop_nulls("status"), _detect(open_faces, job)]).sort("face")
    found = found.select("face", "status", pl.col("status").is_in(USABLE).alias("usable"), "detail", *_NUMBERS)
    _check_failures(faces.select("path", "frame").hstack(found.select("status", "usable", "detail")), job)
    write_table(found, job.out / "faces.parquet")


def _settle_without_pixels(faces: pl.DataFrame, plan: dict[str, Any]) -> pl.DataFrame:
    """Findings that the index alone decides. The status is null where the detector is needed."""
    status: pl.Expr = pl.lit("given")
    if plan["images"]:
        # Tools write zeros or -1 for all five points when they have none.
        finite = pl.all_horizontal(pl.col(POINTS).is_finite()).fill_null(False)
        distinct = pl.any_horizontal(pl.col(name) != pl.col(f"{name[0]}1") for name in POINTS[2:])
        given = pl.lit(plan["aligned"]) | (finite & distinct & pl.lit(plan["detect"]["use_given_points"]))
        status = (
            pl.when(pl.col("file_size").is_null())
            .then(pl.lit("missing"))
            .when(pl.col("file_size") == 0)
            .then(pl.lit("unreadable"))
            .when(given)
            .then(pl.lit("given"))
        )
    details = {"missing": "No such file.", "unreadable": "The file is empty."}
    return faces.with_columns(status=status).select(
        "face",
        "status",
        pl.col("status").replace_strict(details, default=None, return_dtype=pl.String).alias("detail"),
        *(pl.when(pl.col("status") == "given").then(pl.col(name).cast(pl.Float32)) for name in _NUMBERS),
    )


def _detect(faces: pl.DataFrame, job: Job) -> pl.DataFrame:
    """Findings from the store, after running the detector on what the store lacks."""
    options = {name: job.plan["detect"][name] for name in ("min_face", "max_side", "thresholds")}
    store = ShardStore(job.work, "detect", {**options, "code": job.plan["code"]})
    wanted = _keyed(faces, job.inputs["index"])
    wanted = wanted.with_columns(lacking=~pl.col("key").is_in(store.keys().implode()))
    # A video's frames are followed together, so one that is lacking brings the others along.
    broken_track = pl.col("track").is_not_null() & pl.col("lacking").any().over("unit")
    todo = wanted.filter(pl.col("lacking") | broken_track).unique("key", maintain_order=True)
    shards = _split(todo, job.execution.workers)
    unstored = []
    if shards:
        tasks = [(shard, options, job.execution.device, store) for shard in shards]
        with _torch_threads_restored():
            unstored = run_shards(detect_shard, tasks, job.execution, "detect", [len(shard) for shard in shards])
    known = [table for table in (store.read(), *unstored) if len(table)]
    findings = pl.concat(known).unique("key", keep="last")
    return wanted.select("face", "key").join(findings, on="key", how="left").drop("key")


def _keyed(faces: pl.DataFrame, index: Path) -> pl.DataFrame:
    """Add `file` (absolute), `key` (all that decides a finding) and `unit` (faces to keep in one shard)."""
    root = Path(read_json(index / "index.json")["root"])
    boxed = pl.all_horizontal(pl.col(BOX).is_finite()).fill_null(False)
    faces = faces.select(
        "face",
        "frame",
        "file_size",
        "file_mtime",
        *(pl.when(boxed).then(pl.col(name)) for name in BOX),
        file=pl.Series([str(root / path) for path in faces["path"]]),
    )
    faces = faces.join(_tracks(faces, index), on="face", how="left", maintain_order="left")
    parts = [pl.col(name).cast(pl.String).fill_null("") for name in ("file_size", "file_mtime", "frame", *BOX, "track")]
    return faces.select(
        "face",
        "file",
        "frame",
        *BOX,
        "track",
        key=pl.concat_str(*parts, "file", separator="|"),
        unit=pl.coalesce(
            pl.concat_str("file", "track", separator="|"),
            pl.concat_str("file", pl.col("frame").fill_null(0) // _STRETCH_FRAMES, separator="|"),
        ),
    )


def _tracks(faces: pl.DataFrame, index: Path) -> pl.DataFrame:
    """For video frames without a box, a digest of the frames that show that subject in that file."""
    frames = faces.filter(pl.col("frame").is_not_null() & pl.col("left").is_null())
    if frames.is_empty():
        return frames.select("face", track=pl.lit(None, pl.String)).clear()
    subjects = (
        read_table(index / "members.parquet", ["template", "face"])
        .join(read_table(index / "templates.parquet", ["template", "subject"]), on="template")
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
    return numbered.select("shard", "key", "file", "frame", *BOX, "track").partition_by("shard", include_key=False)


def detect_shard(shard: pl.DataFrame, options: dict[str, Any], device: str, store: ShardStore) -> pl.DataFrame:
    """Detect and store one shard's faces. Returns the failures that are to be tried again next time."""
    import torch

    from setfr.faces.locate import Wanted, locate

    torch.set_num_threads(1)  # Shards run side by side, which suits these small networks better.
    detector = _detector(options["min_face"], tuple(options["thresholds"]), device)
    wanted = [
        Wanted(file, frame, None if left is None else (left, top, right, bottom), track)
        for _, file, frame, left, top, right, bottom, track in shard.iter_rows()
    ]
    rows = [
        (
            finding.status,
            finding.detail,
            *([None] * 4 if finding.box is None else finding.box.tolist()),
            *([None] * 10 if finding.points is None else finding.points.ravel().tolist()),
            finding.score,
        )
        for finding in locate(detector, wanted, options["max_side"])
    ]
    table = shard.select("key").hstack(pl.DataFrame(rows, schema=_FINDING, orient="row"))
    retried = table["status"].is_in(_RETRIED)
    if not retried.all():
        store.append(table.filter(~retried))
    return table.filter(retried)


@cache
def _detector(min_face: int, thresholds: tuple[float, ...], device: str) -> "Mtcnn":
    from setfr.faces.mtcnn import Mtcnn

    return Mtcnn(min_face, thresholds, device)


@contextmanager
def _torch_threads_restored() -> Iterator[None]:
    """Shards limit PyTorch to one thread; training later in this process wants them all."""
    import torch

    threads = torch.get_num_threads()
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def _check_failures(faces: pl.DataFrame, job: Job) -> None:
    """Warn of failed faces, and stop past `detect.max_failures`.

    People turn away and leave the picture, so a video counts once, and fails if no frame is usable.
    """
    failed = faces.filter(~pl.col("usable")).drop("usable")
    if failed.is_empty():
        return
    counts = failed["status"].value_counts().sort("count", "status", descending=True)
    summary = ", ".join(f"{count:,} {status}" for status, count in counts.iter_rows())
    videos = faces.drop_nulls("frame").group_by("path").agg(pl.col("usable").any())
    usable = pl.concat([faces.filter(pl.col("frame").is_null())["usable"], videos["usable"]])
    lost, limit = int((~usable).sum()), job.plan["detect"]["max_failures"]
    if lost / len(usable) <= limit:
        warn(f"detect: {len(failed):,} of {len(faces):,} faces are left out ({summary}). The report lists them.")
        return
    listing = job.work / "detect_failures.csv"
    write_csv(failed, listing)
    commonest = counts["status"][0]
    examples = failed.filter(pl.col("status") == commonest).unique("path", maintain_order=True).head(3)
    raise InputError(
        "\n".join(
            [
                f"detect: {lost:,} of {len(usable):,} photos and videos ({lost / len(usable):.1%}) give no face, "
                f"more than detect.max_failures={limit:g} allows. Failed faces: {summary}.",
                *(f"  {path}: {detail}" for path, detail in examples.select("path", "detail").iter_rows()),
                f"{_ADVICE[commonest]} To go on without them, raise detect.max_failures. All are listed in {listing}",
            ]
        )
    )
