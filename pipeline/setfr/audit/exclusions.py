"""What to leave out of a dataset to be rid of an audit's findings."""

from collections.abc import Sequence

import polars as pl

_PERSON = ["dataset", "split", "subject"]
_ROW = ["dataset", "id", "row"]


def exclusions(findings: pl.DataFrame, members: Sequence[pl.DataFrame]) -> tuple[pl.DataFrame, int]:
    """Entries for `dataset.exclude`, with their `subject` and `kind`. `members` are the tested dataset's, then others'.

    Also how many rows stay, because each is a whole video and few of its frames were found.
    """
    templates = _templates(findings, members)
    rows = _rows(findings.join(templates, on=["dataset", "id"], how="anti", maintain_order="left"), members[0])
    most = rows.filter(2 * pl.col("found") >= pl.col("len"))
    entries = pl.concat([most, templates], how="diagonal").rename({"id": "template"}).cast({"kind": pl.String})
    return entries.select("template", "row", "dataset", "subject", "kind"), len(rows) - len(most)


def _templates(findings: pl.DataFrame, members: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """All those of a second id, and of an overlapping person on the side that is less held out."""
    second = findings.filter(kind="same_person").select("kind", *_PERSON)
    overlapping = findings.filter(kind="overlap").select("kind", **{name: f"other_{name}" for name in _PERSON})
    people = pl.concat([second, overlapping]).unique(_PERSON, keep="first", maintain_order=True)
    templates = pl.concat(one.select(*_PERSON, "id").unique(maintain_order=True) for one in members)
    return people.join(templates, on=_PERSON, maintain_order="left_right")


def _rows(findings: pl.DataFrame, members: pl.DataFrame) -> pl.DataFrame:
    """Those with a copy or a stranger, and how many of their `len` faces were `found`."""
    single = findings.filter(pl.col("kind").is_in(["duplicate", "stranger"]))
    rows = single.group_by(_ROW, maintain_order=True).agg(pl.first("kind", "subject"), found=pl.n_unique("face"))
    return rows.join(members.group_by(_ROW).len(), on=_ROW, maintain_order="left")
