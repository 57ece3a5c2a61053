"""Who the training people are. Networks, whitening and the scale of a quality all ask here."""

from __future__ import annotations

from dataclasses import dataclass

from setfr.datasets.deferred import pl

UNLABELLED = "unlabelled"
"""The split of probes that have no subject. They are given names, and count in no metric."""

_NAMED = 5


def spelling(subjects: pl.Series) -> pl.Series:
    """One spelling for ids that may name one person, as Al_Gore and al gore do, or 7 and a spreadsheet's 7.0."""
    return subjects.str.to_lowercase().str.replace_all(r"[\s_]+", " ").str.strip_chars().str.strip_suffix(".0")


@dataclass(frozen=True)
class TrainingPeople:
    """The `template` and `subject` of what may be learned from, and of all that was `offered` for it."""

    templates: pl.DataFrame
    offered: pl.DataFrame
    left_out: list[str]
    """The offered people who are also tested."""

    @property
    def overlap(self) -> str:
        """Names those left out."""
        names = ", ".join(self.left_out[:_NAMED]) + (", ..." if len(self.left_out) > _NAMED else "")
        return f"{len(self.left_out):,} subject(s) are in both the training and the test data ({names})"

    @property
    def way_out(self) -> str:
        return (
            "If these ids name different people, as when two datasets each number their own, "
            "set train.unrelated_ids=true."
        )


def training_people(templates: pl.DataFrame, separate: pl.DataFrame | None, unrelated_ids: bool) -> TrainingPeople:
    """The train split of a `separate` dataset, or else of the tested one, less anyone who is tested or validated on.

    Both tables are an index's templates. Ids are compared by their `spelling`, unless they are `unrelated_ids`.
    """
    offered = (templates if separate is None else separate).filter(split="train").select("template", "subject")
    if unrelated_ids:
        return TrainingPeople(offered, offered, [])
    held_out = templates.filter(pl.col("split") != "train")["subject"]
    tested = spelling(offered["subject"]).is_in(spelling(held_out).implode())
    return TrainingPeople(offered.filter(~tested), offered, offered["subject"].filter(tested).unique().sort().to_list())
