"""NIST's own layouts of IJB-A, IJB-B and IJB-C: whole images, with a box in each row."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from setfr.datasets import cells, checks
from setfr.datasets.columns import BOX, spellings
from setfr.datasets.layouts import Layout, Source
from setfr.datasets.listing import Listing, search_rows
from setfr.datasets.manifest import read_geometry
from setfr.datasets.pairs import benchmark_pairs
from setfr.datasets.sheet import open_sheet
from setfr.datasets.walk import walk
from setfr.errors import InputError

COLUMNS = spellings(
    template="template_id",
    subject="subject_id",
    path="file filename",
    x="face_x",
    y="face_y",
    width="face_width",
    height="face_height",
)
_NEEDED = ("template", "subject", "path", "x", "y", "width", "height")


def read_ijba(layout: Layout, source: Source) -> Listing:
    """Template ids repeat between splits, so ours are `split<N>/<id>`.

    Rows run split by split: the 1:1 list, then templates that only the 1:N lists have. The
    splits' training lists are not read: their people are other splits' test people.
    """
    splits = sorted({int(purpose.split("/")[0]) for purpose in layout.lists})
    rows, searches = [], []
    for split in splits:
        lists = {
            purpose: _read_list(path, "media_id").with_columns(_in_split("template", split))
            for purpose in ("faces", "gallery", "probe")
            if (path := layout.lists.get(f"{split}/{purpose}"))
        }
        rows.append(_merge(list(lists.values())).with_columns(fold=split))
        if "probe" in lists:
            searches.append(search_rows({"gallery": lists["gallery"]}, lists["probe"], split))
    compared = [split for split in splits if f"{split}/pairs" in layout.lists]

    def pairs() -> Iterator[pl.DataFrame]:
        for split in compared:
            for block in benchmark_pairs(layout.lists[f"{split}/pairs"], ",", labelled=False):
                yield block.with_columns(_in_split("a", split), _in_split("b", split), fold=split)

    notes = []
    if len(compared) < 10 or len(searches) < 10:
        notes.append(
            f"Found {len(compared)} of IJB-A's ten 1:1 splits and {len(searches)} of its ten 1:N "
            "splits. Published figures average all ten."
        )
    return Listing(
        _match_files(pl.concat(rows, how="diagonal"), layout, source),
        pairs() if compared else None,
        pl.concat(searches) if searches else None,
        fold_kind="splits",
        notes=notes,
    )


def read_nist(layout: Layout, source: Source) -> Listing:
    """IJB-B or IJB-C. Rows follow the 1:1 lists, if any, then the galleries, then the probes."""
    lists = {
        purpose: _read_list(path, "sighting_id")
        for purpose, path in layout.lists.items()
        if purpose not in ("pairs", "metadata")
    }
    rows = _merge(list(lists.values()))
    if rows["media"].has_nulls():
        rows = _join_media(rows, layout.lists.get("metadata"))
    listing = Listing(_match_files(rows, layout, source), searches=searches_of(lists))
    if "pairs" in layout.lists:
        listing.pairs = benchmark_pairs(layout.lists["pairs"], ",", labelled=False)
    else:
        listing.notes.append("Found no 1:1 match list: every probe meets every gallery template.")
    return listing


def searches_of(lists: dict[str, pl.DataFrame]) -> pl.DataFrame | None:
    """The searches in IJB-B's or IJB-C's lists, keyed as `Layout.lists` is."""
    galleries = {
        purpose.removeprefix("gallery "): rows for purpose, rows in lists.items() if purpose.startswith("gallery ")
    }
    return search_rows(galleries, lists["probe"]) if galleries else None


def _in_split(column: str, split: int) -> pl.Expr:
    return (f"split{split}/" + pl.col(column)).alias(column)


def _read_list(path: Path, media: str) -> pl.DataFrame:
    sheet = open_sheet(path, _NEEDED, COLUMNS | {media: "media"})
    rows = cells.read_cells(sheet, (*_NEEDED, "media"))
    cells.require(rows, ("template", "subject", "path"))
    if "media" not in rows:
        rows = rows.with_columns(media=pl.lit(None, pl.String))
    rows = read_geometry(rows, sheet).with_columns(_slashes())
    return rows.select("template", "subject", "path", "media", *BOX, "file", "line")


def _slashes() -> pl.Expr:
    return pl.col("path").str.replace_all("\\", "/", literal=True)


def _merge(lists: list[pl.DataFrame]) -> pl.DataFrame:
    """Join lists, keeping a template from the first that has it. The others must agree."""
    checks.one_subject(pl.concat(lists))
    merged = lists[0]
    for rows in lists[1:]:
        known = pl.col("template").is_in(merged["template"].unique().implode())
        again = rows.filter(known)
        before = merged.join(again, on="template", how="semi")
        for one, other in ((again, before), (before, again)):
            cells.refuse(
                one.join(other, on=["template", "path"], how="anti", maintain_order="left"),
                pl.col("path").is_not_null(),
                lambda row: (
                    f"template {row['template']} holds {row['path']} here, but not in another "
                    "list of the protocol. Use the lists of one release."
                ),
            )
        merged = pl.concat([merged, rows.filter(~known)])
    return merged


def _join_media(rows: pl.DataFrame, metadata: Path | None) -> pl.DataFrame:
    """Fill in media ids from IJB-C's metadata, which has repeated rows and NaN subjects."""
    if metadata is None:
        lacking = rows.filter(pl.col("media").is_null()).row(0, named=True)
        raise InputError(
            f"{cells.where(lacking)}: there is no SIGHTING_ID, which tells the frames of one "
            "video. Add it, or for IJB-C put ijbc_metadata_with_age.csv in protocols/."
        )
    names = ("subject", "path", "sighting_id")
    known = cells.read_cells(open_sheet(metadata, names, COLUMNS), names)
    # A column that holds NaN is often saved as floats.
    known = known.with_columns(pl.col("subject", "sighting_id").str.strip_suffix(".0"), _slashes()).join(
        rows, on=["subject", "path"], how="semi", maintain_order="left"
    )
    # Where a person is sighted twice in one file, the first sighting stands for the file.
    known = known.select(names).drop_nulls().unique(names[:2], keep="first", maintain_order=True)
    rows = rows.join(known, on=["subject", "path"], how="left", maintain_order="left")
    rows = rows.with_columns(media=pl.coalesce("media", "sighting_id")).drop("sighting_id")
    cells.refuse(
        rows,
        pl.col("media").is_null(),
        lambda row: (
            f"{metadata.name} has no SIGHTING_ID for subject {row['subject']} in {row['path']}. "
            "Use the metadata of the same release."
        ),
    )
    return rows


def _match_files(rows: pl.DataFrame, layout: Layout, source: Source) -> pl.DataFrame:
    """Follow the disk where a list differs from it only in case, or in frame/ for frames/."""
    if not source.images:
        return rows
    names = [f"{folder.name}/{name}" for folder in layout.folders for name in walk(folder)]
    loose = pl.col("path").str.to_lowercase().str.replace("^frames/", "frame/")
    disk = pl.DataFrame({"path": names}, schema={"path": pl.String})
    exact = pl.col("path").is_in(disk["path"].implode())
    disk = disk.select(key=loose, on_disk="path").unique("key", keep="none")
    rows = rows.with_columns(key=loose).join(disk, on="key", how="left", maintain_order="left")
    path = pl.when(exact).then("path").otherwise(pl.coalesce("on_disk", "path"))
    return rows.with_columns(path=path).drop("key", "on_disk")
