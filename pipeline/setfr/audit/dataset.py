"""What an audit is given: embedded faces, whose they are, and which templates the protocol compares."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from setfr.audit.pixels import Crops
from setfr.audit.space import Read
from setfr.burst.arrays import Ints
from setfr.evaluation.protocol import Protocol
from setfr.metrics.conventions import Bools

SPLITS = pl.Enum(["test", "val", "train"])


@dataclass(frozen=True)
class Dataset:
    """`members` (`template`, `face`, `medium`, `row`, `score`) are in the order that `read` knows them by.

    Only those of `templates` (`template`, `id`, `subject`, `split`) are audited.
    """

    members: pl.DataFrame
    templates: pl.DataFrame
    read: Read
    crops: Crops | None = None

    def table(self, name: str, first_person: int = 0) -> pl.DataFrame:
        """A row for each audited member. People are numbered in the order of `SPLITS`, then as they appear."""
        templates = self.templates.select("template", "id", "subject", pl.col("split").cast(SPLITS))
        members = self.members.with_row_index("place").join(templates, on="template", maintain_order="left")
        person = pl.struct(pl.col("split").to_physical(), pl.col("place").min().over("split", "subject"))
        return members.with_columns(person=person.rank("dense").cast(pl.Int64) + first_person - 1, dataset=pl.lit(name))


class Compared:
    """Call it on two arrays of templates to know which pairs count as genuine, in 1:1 or in a search.

    Unless the dataset `names_people`, its subjects are made up from its pairs, and one person has many. Two of
    them are then at fault only if they are compared, so its impostor pairs count too.
    """

    def __init__(self, protocols: Sequence[Protocol], names_people: bool) -> None:
        self._count, self.names_people = len(protocols[0].templates), names_people
        numbers, searches = np.arange(self._count), [search for one in protocols for search in one.searches]
        self._searches = [(np.isin(numbers, one.gallery), np.isin(numbers, one.probes)) for one in searches]
        kept = [one.same if names_people else slice(None) for one in protocols]
        keys = (self._key(one.a[pairs], one.b[pairs]) for one, pairs in zip(protocols, kept, strict=True))
        self._keys = np.sort(np.concatenate([[-1], *keys]))

    def __call__(self, a: Ints, b: Ints) -> Bools:
        keys = self._key(a, b)
        found = self._keys[np.searchsorted(self._keys, keys, "right") - 1] == keys
        for gallery, probes in self._searches:
            found |= (gallery[a] & probes[b]) | (gallery[b] & probes[a])
        return np.asarray(found & (a != b))

    def _key(self, a: Ints, b: Ints) -> Ints:
        return np.asarray(np.minimum(a, b).astype(np.int64) * self._count + np.maximum(a, b))
