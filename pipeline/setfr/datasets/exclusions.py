"""Leaving out the templates and faces that a table lists, such as an audit's findings."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from setfr.datasets import checks
from setfr.datasets.index import Index
from setfr.datasets.tables import cells
from setfr.datasets.tables.columns import spellings
from setfr.datasets.tables.sheet import open_sheet
from setfr.errors import InputError

_COLUMNS = spellings(template="template_id", row="", dataset="")
_DATASETS = spellings(test="", train="")
_CALLED = {"test": "dataset", "train": "training dataset"}


def read_exclusions(path: Path) -> pl.DataFrame:
    """Each entry's `template` id, `row` (null for all of them), `dataset` (test or train), `file` and `line`."""
    sheet = open_sheet(path, ["template"], _COLUMNS)
    none = pl.DataFrame(schema=dict.fromkeys(_COLUMNS.values(), pl.String) | {"line": pl.Int64})
    entries = pl.concat([cells.with_file(none, path), *cells.blocks(sheet, _COLUMNS.values())], how="diagonal")
    cells.require(entries, ["template"])
    return entries.with_columns(
        cells.as_id(pl.col("template")),
        cells.whole_numbers(entries, "row", 2**31 - 1),
        cells.choices(entries, "dataset", _DATASETS).cast(pl.String).fill_null("test"),
    )


def exclude(index: Index, entries: pl.DataFrame, dataset: str = "test") -> Index:
    """A whole index without the `entries` for this `dataset`. `left_out` says how much that is.

    A template that loses all its faces goes, with its pairs and searches. Faces, templates and media are numbered
    again in the same order. Rows keep their numbers, so they still lead to precomputed embeddings.
    """
    entries = entries.filter(dataset=dataset)
    if entries.is_empty():
        return index
    members = index.members.filter(~_listed(index, entries, _CALLED[dataset]))
    templates, faces = (
        table.filter(pl.col(name).is_in(members[name].unique().implode()))
        for name, table in (("template", index.templates), ("face", index.faces))
    )
    new_template, new_face = (
        _renumbered(templates["template"], index.templates),
        _renumbered(faces["face"], index.faces),
    )

    def follow(table: pl.DataFrame, *columns: str) -> pl.DataFrame:
        return table.with_columns(new_template.gather(table[name]).alias(name) for name in columns).drop_nulls(columns)

    medium = pl.col("medium").rank("dense").cast(pl.Int32) - 1
    rest = replace(
        index,
        faces=faces.with_columns(face=new_face.drop_nulls()),
        members=follow(members, "template").with_columns(medium, face=new_face.gather(members["face"])),
        templates=follow(templates, "template"),
        pairs=follow(index.pairs, "a", "b"),
        searches=follow(index.searches, "template"),
        labels=follow(index.labels, "template"),
    )
    _check_rest(index, rest, entries["file"][0], dataset)
    return replace(rest, left_out=_how_much(index, rest, dataset))


def _listed(index: Index, entries: pl.DataFrame, called: str) -> pl.Series:
    """Which members the entries name."""
    ids = index.templates["id"]
    entries = entries.with_columns(id=cells.as_saved("template", ids))
    entries = entries.with_columns(
        template=pl.col("id").replace_strict(ids, index.templates["template"], default=None, return_dtype=pl.Int32)
    )
    cells.refuse(
        entries,
        pl.col("template").is_null(),
        lambda entry: (
            f"the {called} has no template {entry['id']!r}. Ids are compared as text, so 007 is not 7. "
            "Correct or remove the entry. One for train.dataset needs `train` in a column called dataset."
        ),
    )
    members, single = index.members.select("template", "row"), entries.drop_nulls("row")

    def absent(entry: dict[str, int]) -> str:
        rows = members.filter(template=entry["template"])["row"].unique().sort()
        held = ", ".join(map(str, rows.head(8))) + (", ..." if len(rows) > 8 else "")
        return (
            f"template {entry['id']!r} has no row {entry['row']}. Counting from 0, it has {held}. "
            "Correct the row, or leave it empty for the whole template."
        )

    cells.refuse(single.join(members, on=["template", "row"], how="anti", maintain_order="left"), pl.lit(True), absent)
    marked = single.select("template", "row", listed=True).unique()
    whole = entries.filter(pl.col("row").is_null())["template"].implode()
    members = members.join(marked, on=["template", "row"], how="left", maintain_order="left")
    return members["listed"].is_not_null() | members["template"].is_in(whole)


def _renumbered(kept: pl.Series, table: pl.DataFrame) -> pl.Series:
    """For each row of a table, its place among those `kept`, or null."""
    return pl.repeat(None, len(table), dtype=pl.Int32, eager=True).scatter(kept, range(len(kept)))


def _check_rest(whole: Index, rest: Index, file: str, dataset: str) -> None:
    if not (rest.templates["split"] == dataset).any() or (len(whole.pairs) and rest.pairs.is_empty()):
        raise InputError(f"{file} leaves nothing to {dataset} on. List less, or set dataset.exclude=null.")
    if rest.templates["subject"].has_nulls() and dataset == "test" and "gallery" not in rest.searches["role"]:
        raise InputError(f"{file} leaves no gallery to name the unlabelled probes from. List less.")
    if rest.all_pairs:
        checks.check_all_pairs(
            rest.templates.filter(split="test")["subject"], f"Without what {file} lists", not rest.searches.is_empty()
        )


def _how_much(whole: Index, rest: Index, dataset: str) -> str:
    left = _sizes(rest)
    lost = [f"{size - left[name]:,} of {size:,} {name}" for name, size in _sizes(whole).items() if left[name] < size]
    meaning = " These figures are not those of the whole protocol." if dataset == "test" else ""
    return f"dataset.exclude leaves out of the {_CALLED[dataset]}: {', '.join(lost)}.{meaning}"


def _sizes(index: Index) -> dict[str, int]:
    tested = len(index.templates.filter(split="test"))
    return {
        "listed faces": len(index.members),
        "templates": len(index.templates),
        "pairs": tested * (tested - 1) // 2 if index.all_pairs else len(index.pairs),
        "gallery and probe entries": len(index.searches),
    }
