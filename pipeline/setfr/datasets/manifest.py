"""A user's manifest: a CSV or Parquet table with a row per face."""

from collections.abc import Sequence

import polars as pl

from setfr.datasets import cells
from setfr.datasets.columns import BOX, MANIFEST, POINTS, SIZED_BOX, open_manifest
from setfr.datasets.layouts import Layout, Source
from setfr.datasets.listing import Listing
from setfr.datasets.pairs import add_own_pairs
from setfr.datasets.sheet import Sheet
from setfr.datasets.videos import is_video, sample_videos
from setfr.datasets.walk import relative_path
from setfr.errors import InputError

_WORDS = {"split": ("train", "test"), "role": ("gallery", "probe")}


def read_manifest(layout: Layout, source: Source) -> Listing:
    """Rows are numbered in the file's order, less blank ones."""
    sheet = open_manifest(layout.lists["manifest"])
    wanted = set(MANIFEST.values())
    if not {"x", "y"} & set(sheet.columns):
        wanted -= set(SIZED_BOX)  # width and height alone are the image's size
    rows = cells.read_cells(sheet, wanted).with_row_index("row")
    if source.images and "path" not in rows:
        raise InputError(
            f"{sheet.path} has no path column, so there are no images to embed. "
            "Add one, or give the embeddings with encoder=precomputed."
        )
    rows = _read_labels(rows)
    rows = read_geometry(rows, sheet)
    if "path" in rows:
        rows = _read_paths(rows, layout, source)
    ignored = [name for name in sheet.columns if name and name not in wanted]
    notes = [f"{sheet.path.name}: ignored the columns {', '.join(ignored)}."] if ignored else []
    return add_own_pairs(Listing(rows, notes=notes), layout.lists.get("pairs"))


def _read_labels(rows: pl.DataFrame) -> pl.DataFrame:
    cells.require(rows, ("subject", "template"))
    # Not for subjects and templates: Na and Nan are names.
    rows = rows.with_columns(cells.unless_absent(name) for name in ("path", "media", "role") if name in rows)
    for name, words in _WORDS.items():
        if name in rows:
            rows = rows.with_columns(cells.choices(rows, name, {word: word for word in words}))
    if "split" in rows and rows["split"].null_count() < rows.height:
        cells.require(rows, ("split",))
    ids = [name for name in ("subject", "template", "media") if name in rows]
    return rows.with_columns(cells.as_id(pl.col(ids)))


def read_geometry(rows: pl.DataFrame, sheet: Sheet) -> pl.DataFrame:
    """Parse the number columns, and turn a box given by its size into its four edges."""
    names = [name for name in (*BOX, *SIZED_BOX, *POINTS, "quality", "score") if name in rows]
    rows = rows.with_columns(cells.numbers(rows, name, sheet.separator) for name in names)
    for group in (BOX, SIZED_BOX, POINTS):
        _check_group(rows, group, sheet)
    if "x" in rows:
        if "left" in rows:
            raise InputError(f"{sheet.path} gives the box by edges and by size. Keep one form.")
        x, y, width, height = map(pl.col, SIZED_BOX)
        rows = rows.with_columns(left=x, top=y, right=x + width, bottom=y + height).drop(SIZED_BOX)
    return rows


def _check_group(rows: pl.DataFrame, group: Sequence[str], sheet: Sheet) -> None:
    absent = [name for name in group if name not in rows]
    if len(absent) == len(group):
        return
    if absent:
        raise InputError(
            f"{sheet.path} lacks the columns {', '.join(absent)}. A box is left, top, right, "
            "bottom or x, y, width, height; the five points are x1, y1 to x5, y5."
        )
    empty = pl.col(group).is_null()
    cells.refuse(
        rows,
        pl.any_horizontal(empty) & ~pl.all_horizontal(empty),
        lambda _: f"only some of {', '.join(group)} are given. Fill them all, or none.",
    )


def _read_paths(rows: pl.DataFrame, layout: Layout, source: Source) -> pl.DataFrame:
    paths = (None if path is None else relative_path(path, layout.root) for path in rows["path"])
    rows = rows.with_columns(path=pl.Series(paths, dtype=pl.String))
    frame = cells.whole_numbers(rows, "frame", 2**31 - 1) if "frame" in rows else None
    # A still that was cut from a video may carry its frame number, which locates nothing.
    rows = rows.with_columns(frame=pl.when(is_video()).then(pl.lit(frame, pl.Int32)))
    if not source.images:
        return rows
    cells.require(rows, ("path",))
    if "left" in rows:
        cells.refuse(
            rows,
            (pl.col("right") <= pl.col("left")) | (pl.col("bottom") <= pl.col("top")),
            lambda _: (
                "the box has no area. Give its edges as left, top, right, bottom, "
                "or its corner and size as x, y, width, height."
            ),
        )
    for name in ("left", "x1"):
        if name in rows:
            cells.refuse(
                rows,
                is_video() & pl.col("frame").is_null() & pl.col(name).is_not_null(),
                lambda row: f"{row['path']} is a video, so its box or points need a frame number.",
            )
    return sample_videos(rows, layout.root, source.fps)
