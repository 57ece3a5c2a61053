"""Pair lists: read in blocks, checked, and turned from template ids into numbers."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from setfr.datasets import cells
from setfr.datasets.columns import PAIRS
from setfr.datasets.listing import Listing
from setfr.datasets.numbering import Numbering
from setfr.datasets.plain import plain_blocks
from setfr.datasets.sheet import open_sheet

SCHEMA = pl.Schema({"a": pl.Int32, "b": pl.Int32, "same": pl.Boolean, "fold": pl.Int16})
LABELS = {
    **dict.fromkeys(("1", "1.0", "true", "yes", "same", "genuine"), True),
    **dict.fromkeys(("0", "0.0", "-1", "false", "no", "different", "impostor"), False),
}


def add_own_pairs(listing: Listing, path: Path | None) -> Listing:
    """Give a listing the user's pairs file, if there is one. Its header is optional."""
    if path is None:
        return listing
    ids = set(listing.rows["template"].unique())

    def unnamed(row: list[str]) -> list[str] | None:
        if len(row) < 2 or not (row[0] in ids or row[1] in ids):
            return None
        return ["a", "b", "same"] if any(row[2:]) else ["a", "b"]

    sheet = open_sheet(path, ("a", "b"), PAIRS, unnamed)
    if not sheet.header:
        # Without a header, a title cannot be told from a wrong pair: every line counts.
        sheet = replace(sheet, skip=0)
    if ignored := [name for name in sheet.columns if name and name not in SCHEMA]:
        listing.notes.append(f"{path.name}: ignored the columns {', '.join(ignored)}.")

    def read() -> Iterator[pl.DataFrame]:
        for block in cells.blocks(sheet, SCHEMA.names()):
            if "fold" in block:
                block = block.with_columns(cells.whole_numbers(block, "fold", 32_767))
            cells.require(block, block.columns)
            if "same" in block:
                block = block.with_columns(cells.choices(block, "same", LABELS))
            block = block.with_columns(cells.as_id(pl.col("a", "b")))
            cells.refuse(
                block,
                pl.col("a") == pl.col("b"),
                lambda row: f"template {row['a']} is paired with itself. Remove the pair.",
            )
            yield block

    listing.pairs = read()
    listing.fold_kind = "accuracy" if "fold" in sheet.columns else None
    return listing


def benchmark_pairs(path: Path, separator: str, labelled: bool) -> Iterator[pl.DataFrame]:
    """Stream a headerless list of `a b` or `a b label` lines, which may run to gigabytes."""
    names = ["a", "b", "same"] if labelled else ["a", "b"]
    for block in plain_blocks(path, names, separator):
        if labelled:
            cells.refuse(
                block,
                (pl.col("same") != "0") & (pl.col("same") != "1"),
                lambda row: f"the label is {row['same']!r}. It must be 0 or 1.",
            )
            block = block.with_columns(pl.col("same") == "1")
        yield block


def number_pairs(blocks: Iterable[pl.DataFrame], templates: pl.DataFrame, labels_overrule: bool) -> pl.DataFrame:
    """The `pairs` table of `Listing.pairs`. Only one block is held as text at a time."""
    numbering = Numbering(templates["id"])
    people = templates["subject"].rank("dense")
    training = templates["split"] == "train"
    parts = [SCHEMA.to_frame()]
    for block in blocks:
        a, b = (_numbers(block, side, numbering, training) for side in "ab")
        same = people.gather(a) == people.gather(b)
        if "same" in block and labels_overrule:
            same = block["same"]
        elif "same" in block and (same != block["same"]).any():
            subjects = templates["subject"]
            cells.refuse(
                block.with_columns(of_a=subjects.gather(a), of_b=subjects.gather(b)),
                pl.col("same") != pl.lit(same),
                lambda row: (
                    f"templates {row['a']} and {row['b']} are labelled "
                    f"{'the same person' if row['same'] else 'different people'}, but their "
                    f"subjects are {row['of_a']} and {row['of_b']}. Correct the label or subject."
                ),
            )
        fold = block["fold"] if "fold" in block else pl.zeros(len(a), pl.Int16, eager=True)
        parts.append(pl.DataFrame({"a": a, "b": b, "same": same, "fold": fold}).cast(SCHEMA))
    return pl.concat(parts, rechunk=False)


def _numbers(block: pl.DataFrame, side: str, numbering: Numbering, training: pl.Series) -> pl.Series:
    numbers = numbering(block[side])
    if numbers.has_nulls():
        cells.refuse(
            block,
            pl.lit(numbers.is_null()),
            lambda row: (
                f"the pair names template {row[side]}, which is not in the dataset. "
                "Ids are compared as text, so 007 is not 7. Correct or remove the pair."
                + (" If this is a header, name its columns a and b." if row["line"] == 1 else "")
            ),
        )
    if training.any():
        cells.refuse(
            block,
            pl.lit(training.gather(numbers)),
            lambda row: f"template {row[side]} is in the train split. Pair test templates only.",
        )
    return numbers


def crossed_pairs(galleries: pl.Series, probes: pl.Series, subjects: pl.Series, fold: int) -> pl.DataFrame:
    """Every gallery template (`a`) against every probe (`b`), both given as template numbers."""
    people = subjects.rank("dense").to_numpy()
    a, b = galleries.to_numpy(), probes.to_numpy()
    columns = {
        "a": np.repeat(a, len(b)),
        "b": np.tile(b, len(a)),
        "same": (people[a, None] == people[b]).ravel(),
        "fold": np.full(len(a) * len(b), fold, np.int16),
    }
    return pl.DataFrame(columns, schema=SCHEMA)
