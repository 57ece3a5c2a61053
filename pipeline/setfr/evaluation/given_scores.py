"""Scores made by any other system, read from a file and matched to a protocol's templates."""

from pathlib import Path

import numpy as np
import polars as pl

from setfr.datasets.tables import cells
from setfr.datasets.tables.columns import PAIRS, spellings
from setfr.datasets.tables.sheet import open_sheet
from setfr.errors import InputError
from setfr.evaluation.protocol import Protocol
from setfr.metrics.conventions import Floats, Ints

_COLUMNS = PAIRS | spellings(score="similarity")
_PAIRS_AT_ONCE = 1 << 20


class GivenScores:
    """A `Scorer` over a table of `a`, `b` and `score`. A pair may be listed in either order. An empty score has failed.

    The scores keep double precision, in which probabilities near 1 stay apart.
    """

    def __init__(self, path: Path, templates: pl.DataFrame) -> None:
        self._path, self._ids = path, templates["id"]
        sheet = open_sheet(path, ("a", "b", "score"), _COLUMNS)
        by_split = self._ids.is_duplicated().any()
        if by_split and "fold" not in sheet.columns:
            raise InputError(f"{path} has no fold column, and this dataset's splits share template ids. Add one.")
        keys: list[Ints] = [np.empty(0, np.int64)]
        scores = [np.empty(0)]
        for block in cells.blocks(sheet, ["a", "b", "score", *(["fold"] if by_split else [])]):
            cells.require(block, [name for name in ("a", "b", "fold") if name in block])
            keys.append(self._key(_numbers(block, "a", templates), _numbers(block, "b", templates)))
            scores.append(cells.numbers(block, "score", sheet.separator).fill_null(-np.inf).to_numpy())
        order = np.argsort(listed := np.concatenate(keys))
        self._keys, self._scores = listed[order], np.concatenate(scores)[order]
        if not len(listed):
            raise InputError(f"{path} lists no score. Give a row for each pair: a, b and score.")
        if (clash := (self._keys[1:] == self._keys[:-1]) & (self._scores[1:] != self._scores[:-1])).any():
            pair = self._named(*divmod(self._keys[clash.argmax()], len(self._ids)))
            raise InputError(f"{path} gives {pair} two scores. Keep one.")

    def pairs(self, a: Ints, b: Ints) -> Floats:
        scores = self._look_up(a, b)
        if (lacking := np.isnan(scores)).any():
            pair = self._named(a[lacking.argmax()], b[lacking.argmax()])
            raise InputError(
                f"{self._path} has no score for {lacking.sum():,} of {len(a):,} pairs, such as {pair}. "
                "List every pair, with an empty score if it failed."
            )
        return scores

    def matrix(self, rows: Ints, columns: Ints) -> Floats:
        return self.pairs(np.repeat(rows, len(columns)), np.tile(columns, len(rows))).reshape(len(rows), -1)

    def can_search(self, protocol: Protocol) -> bool:
        """Whether every probe has a score with every template of its gallery."""
        return not any(
            np.isnan(self._look_up(np.full(len(search.probes), template), search.probes)).any()
            for search in protocol.searches
            for template in search.gallery
        )

    def _look_up(self, a: Ints, b: Ints) -> Floats:
        """NaN for a pair that is not listed."""
        scores = np.full(len(a), np.nan)
        for start in range(0, len(a), _PAIRS_AT_ONCE):
            block = slice(start, start + _PAIRS_AT_ONCE)
            for keys in (self._key(b[block], a[block]), self._key(a[block], b[block])):
                place = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
                np.copyto(scores[block], self._scores[place], where=self._keys[place] == keys)
        return scores

    def _key(self, a: Ints, b: Ints) -> Ints:
        return a.astype(np.int64) * len(self._ids) + b

    def _named(self, a: int, b: int) -> str:
        return f"the pair of {self._ids[int(a)]} and {self._ids[int(b)]}"


def _numbers(block: pl.DataFrame, side: str, templates: pl.DataFrame) -> Ints:
    named = block.select(id=cells.as_id(pl.col(side)))
    if "fold" in block:
        named = named.with_columns(cells.whole_numbers(block, "fold", 32_767).cast(templates["fold"].dtype))
    numbers = named.join(
        templates.select("template", *named.columns), on=named.columns, how="left", maintain_order="left"
    )["template"]
    cells.refuse(
        block,
        pl.lit(numbers.is_null()),
        lambda row: f"template {row[side]} is not in the dataset. Ids are compared as text, so 007 is not 7.",
    )
    return numbers.to_numpy()
