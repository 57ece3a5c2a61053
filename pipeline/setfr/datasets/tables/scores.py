"""`aggregate.quality=column`: scores from outside, in the manifest or in a file of their own."""

from pathlib import Path

import numpy as np
import polars as pl

from setfr.datasets.tables import cells
from setfr.datasets.tables.columns import MANIFEST
from setfr.datasets.tables.sheet import open_sheet
from setfr.datasets.walk import relative_path
from setfr.errors import InputError

_COLUMNS = {
    **{word: name for word, name in MANIFEST.items() if name in ("path", "frame", "quality")},
    "score": "score",
    "quality_score": "quality",
}
_RESCALE = "Scale the scores to between 0 and 1, with 1 the best."


def column_scores(rows: pl.DataFrame, file: Path | None, root: Path, source_rows: int) -> pl.DataFrame:
    """`row`, `face` and a checked `quality` for each of `rows`, from a `file` or else from their own column.

    `rows` has those columns, `path` and `frame`. They come from a dataset of `source_rows` rows under `root`.
    """
    if file:
        rows = _from_file(file, rows.drop("quality"), root, source_rows)
    elif rows["quality"].null_count() == len(rows):
        raise InputError(
            "aggregate.quality=column: the dataset has no quality column. "
            "Add one to the manifest, or name a file of scores with aggregate.quality_file."
        )

    source = file or "The manifest's quality column"
    bad = rows.filter(~pl.col("quality").is_between(0, 1).fill_null(False))
    if len(bad):
        first = bad.row(0, named=True)
        face = first["path"] or f"row {first['row'] + 1} of the dataset"
        face += "" if first["frame"] is None else f", frame {first['frame']}"
        count = f"({len(bad):,} of {len(rows):,} faces have no usable score)"
        if first["quality"] is None or np.isnan(first["quality"]):
            raise InputError(f"{source}: no score for {face} {count}. Give every face one.")
        raise InputError(f"{source}: the score of {face} is {first['quality']:g} {count}. {_RESCALE}")
    return rows.select("row", "face", pl.col("quality").cast(pl.Float32))


def _from_file(path: Path, rows: pl.DataFrame, root: Path, source_rows: int) -> pl.DataFrame:
    """`rows` with the file's `quality`: matched by path and frame if it has paths, else by position."""
    scores = _read_npy(path) if path.suffix.lower() == ".npy" else _read_sheet(path)
    if "path" not in scores or rows["path"].null_count() == len(rows):
        if len(scores) != source_rows:
            raise InputError(
                f"{path}: has {len(scores):,} scores, and the dataset has {source_rows:,} rows. "
                "Give one score per row, or add a path column."
            )
        return rows.with_columns(quality=scores["quality"].gather(rows["row"]))

    cells.require(scores, ["path"])
    scores = scores.with_columns(path=pl.Series([relative_path(name, root) for name in scores["path"]]))
    scores, rows = (table.with_columns(pl.col("path").str.normalize("NFC")) for table in (scores, rows))
    videos = rows.filter(pl.col("frame").is_not_null())["path"].unique().implode()
    frame = cells.whole_numbers(scores, "frame", 2**31 - 1) if "frame" in scores else None
    scores = scores.with_columns(frame=pl.when(pl.col("path").is_in(videos)).then(pl.lit(frame, pl.Int32)))
    cells.refuse(
        scores,
        pl.col("quality").ne_missing(pl.col("quality").first().over("path", "frame")),
        lambda row: (
            f"{row['path']} has a different score further up. Keep one, add a frame column for a video, "
            "or drop the path column and give one score per dataset row."
        ),
    )
    by_frame = scores.select("path", "frame", "quality").unique()
    by_file = by_frame.filter(pl.col("frame").is_null()).select("path", of_file="quality")
    rows = rows.join(by_frame, on=["path", "frame"], how="left", maintain_order="left")
    rows = rows.join(by_file, on="path", how="left", maintain_order="left")
    return rows.with_columns(quality=pl.coalesce("quality", "of_file"))


def _read_sheet(path: Path) -> pl.DataFrame:
    try:
        sheet = open_sheet(path, ["quality"], _COLUMNS)
    except InputError:  # with no quality column, a score column is the quality
        sheet = open_sheet(path, ["quality"], {**_COLUMNS, "score": "quality"})
    scores = cells.read_cells(sheet, ["path", "frame", "quality"])
    return scores.with_columns(cells.numbers(scores, "quality", sheet.separator))


def _read_npy(path: Path) -> pl.DataFrame:
    try:
        scores = np.load(path, allow_pickle=False)
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"{path}: cannot be read as an array of numbers ({error}). Write it with np.save.") from error
    if not isinstance(scores, np.ndarray) or scores.dtype.kind not in "iuf" or scores.shape[1:] not in ((), (1,)):
        raise InputError(f"{path}: is not a list of numbers. Save one score per dataset row, shaped (rows,).")
    return pl.DataFrame({"quality": scores.astype(np.float64).ravel()})
