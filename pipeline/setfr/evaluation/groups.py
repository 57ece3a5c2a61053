"""Results by group, such as gender or age, at the one threshold that all groups share."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from setfr.errors import InputError, suggestion
from setfr.evaluation.protocol import Protocol
from setfr.evaluation.sections import Section
from setfr.evaluation.thresholds import at_thresholds
from setfr.evaluation.verification import PairGroup, Verified, pair_group
from setfr.metrics.conventions import Floats
from setfr.metrics.resampling import Resampling

MOST_GROUPS = 50


def choose_labels(labels: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
    """Those of an index's `labels` that `evaluate.by` names, in its order."""
    known = labels["column"].unique(maintain_order=True).to_list()
    for column in columns:
        if column not in known:
            way_out = suggestion(column, known) if known else "Groups come from a manifest's own further columns."
            raise InputError(f"evaluate.by: the dataset has no column {column!r} to group by. {way_out}")
    return pl.concat([labels.clear(), *(labels.filter(column=column) for column in columns)])


class Groups:
    """For each column and value, the pairs whose two templates both have it, split as `splits` are."""

    def __init__(
        self, protocol: Protocol, labels: pl.DataFrame, splits: list[PairGroup], resampling: Resampling
    ) -> None:
        self._protocol, self._resampling = protocol, resampling
        self._groups: dict[str, dict[str, tuple[int, list[PairGroup]]]] = {}
        self.notes: list[str] = []
        for (column,), rows in labels.group_by("column", maintain_order=True):
            rows = rows.filter(protocol.used[rows["template"].to_numpy()])
            if (count := rows["value"].drop_nulls().n_unique()) > MOST_GROUPS:
                raise InputError(
                    f"evaluate.by: {column} has {count:,} values, and the limit is {MOST_GROUPS}. "
                    "Add a column that puts them into bands."
                )
            self._groups[column] = {}
            for (value,), members in rows.drop_nulls("value").sort("value").group_by("value", maintain_order=True):
                among = np.isin(np.arange(len(protocol.used)), members["template"].to_numpy())
                kept, people = protocol.pairs_among(among), len(np.unique(protocol.subject[among]))
                self._groups[column][value] = (
                    people,
                    [pair_group(protocol, kept & one.mask(), resampling) for one in splits],
                )
            self.notes += _notes(column, rows)

    def section(self, verified: list[Verified], scores: Floats) -> Section:
        """`verified` has each split's thresholds."""
        whole = Section()
        for column, groups in self._groups.items():
            section = Section()
            for value, (people, parts) in groups.items():
                held = [
                    (part, one.section.values["threshold"])
                    for part, one in zip(parts, verified, strict=True)
                    if one.roc
                ]
                group = at_thresholds(self._protocol, held, scores, self._resampling)
                group.values["people"] = people
                section.nest(value, group)
            whole.nest(column, section)
        return whole


def _notes(column: str, rows: pl.DataFrame) -> list[str]:
    mixed, empty, found = rows["mixed"], rows["value"].is_null(), []
    if mixed.any():
        tied = (
            f" In {(mixed & empty).sum():,} two values tie, and those are in no group." if (mixed & empty).any() else ""
        )
        found.append(
            f"{column}: the rows of {mixed.sum():,} of the {len(rows):,} templates disagree. "
            f"Each takes its commonest value.{tied}"
        )
    if blank := (empty & ~mixed).sum():
        found.append(f"{column}: {blank:,} of the {len(rows):,} templates have no value, and are in no group.")
    return found
