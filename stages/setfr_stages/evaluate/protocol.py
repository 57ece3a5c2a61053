"""The index's protocol as arrays: who is compared with whom."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from setfr.errors import InputError
from setfr.metrics.conventions import Bools, Ints
from setfr_stages.tables import read_json, read_table


@dataclass(frozen=True)
class Search:
    """One gallery and its probes, as template numbers."""

    name: str
    fold: int
    gallery: Ints
    probes: Ints


@dataclass(frozen=True)
class Protocol:
    """`templates`, `used` and `subject` go by template, and `a`, `b`, `same` and `fold` by pair.

    `subject` numbers the people of the used templates from 0. `fold` is 0 without a `fold_kind`.
    """

    templates: pl.DataFrame
    used: Bools
    subject: Ints
    a: Ints
    b: Ints
    same: Bools
    fold: Ints
    fold_kind: str | None
    searches: list[Search]

    @property
    def subjects(self) -> int:
        return int(self.subject.max()) + 1


def load_protocol(index: Path) -> Protocol:
    about, templates = read_json(index / "index.json"), read_table(index / "templates.parquet")
    person = templates["subject"].rank("dense").to_numpy()
    number = np.min_scalar_type(len(templates))  # two bytes at IJB-C's size, for tens of millions of pairs
    if about["all_pairs"]:
        a, b, same = _all_pairs(np.flatnonzero(templates["split"] == "test").astype(number), person)
    else:
        a, b, same = (_pair_column(index, *column) for column in [("a", number), ("b", number), ("same", bool)])
    folded = about["fold_kind"] and not about["all_pairs"]
    fold = _pair_column(index, "fold", np.int16) if folded else np.broadcast_to(np.int16(0), len(a))
    searches = _searches(index, about["fold_kind"])

    used = np.zeros(len(templates), bool)
    for listed in (a, b, *(side for search in searches for side in (search.gallery, search.probes))):
        used[listed] = True
    if not used.any():
        raise InputError(
            "The dataset has nothing to evaluate: no pair of test templates, and no gallery with probes. "
            "Give it at least two test templates."
        )
    subject = np.zeros(len(templates), np.int32)
    subject[used] = np.unique(person[used], return_inverse=True)[1]
    return Protocol(templates, used, subject, a, b, same, fold, about["fold_kind"], searches)


def _pair_column(index: Path, name: str, dtype: Any) -> Any:
    """One column at a time, so that the whole table is never in memory beside its arrays."""
    column = read_table(index / "pairs.parquet", [name])[name].to_numpy().astype(dtype)
    pa.default_memory_pool().release_unused()
    return column


def _all_pairs(tested: Ints, person: Ints) -> tuple[Ints, Ints, Bools]:
    a = np.repeat(tested, np.arange(len(tested))[::-1])
    b, same, people = np.empty_like(a), np.empty(len(a), bool), person[tested]
    stop = 0
    for later in range(1, len(tested)):
        start, stop = stop, stop + len(tested) - later
        b[start:stop] = tested[later:]
        same[start:stop] = people[later:] == people[later - 1]
    return a, b, same


def _searches(index: Path, fold_kind: str | None) -> list[Search]:
    searches = []
    for (fold, name), rows in read_table(index / "searches.parquet").group_by("fold", "gallery", maintain_order=True):
        gallery, probes = (np.unique(rows.filter(role=role)["template"].to_numpy()) for role in ("gallery", "probe"))
        if len(gallery) and len(probes):
            searches.append(Search(f"{fold}/{name}" if fold_kind else name, fold, gallery, probes))
    return searches
