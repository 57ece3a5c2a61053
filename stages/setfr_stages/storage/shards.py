"""The shard store, which makes resuming and adding photos one mechanism.

A recipe, which is settings and a version, says how rows are made. A row's key says what it was made from.
The work left to do is the wanted keys less the stored ones.
"""

import time
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from setfr_stages.storage import first_release
from setfr_stages.storage.files import write_json
from setfr_stages.storage.hashes import digest
from setfr_stages.storage.tables import read_table, write_table


class ShardStore:
    """An append-only folder of atomic Parquet shards, each with a `key` column."""

    def __init__(self, work: Path, stage: str, settings: Mapping[str, Any], version: int) -> None:
        recipe = first_release.recipe(stage, settings) if version == 1 else {**settings, "version": version}
        self.folder = work / f"{stage}-{digest(recipe)}"
        write_json(recipe, self.folder / "recipe.json")

    def files(self) -> list[Path]:
        """The finished shards, oldest first."""
        return sorted(self.folder.glob("shard-*.parquet"))

    def append(self, table: pl.DataFrame) -> None:
        write_table(table, self.folder / f"shard-{time.time_ns():020d}-{uuid.uuid4().hex[:8]}.parquet")

    def keys(self) -> pl.Series:
        """The stored keys. An empty store gives an empty series of text."""
        return self.read(["key"])["key"]

    def read(self, columns: list[str] | None = None) -> pl.DataFrame:
        """One row for each key. An empty store gives the `key` column alone."""
        wanted = None if columns is None else list(dict.fromkeys(["key", *columns]))
        shards = [read_table(file, wanted) for file in self.files()]
        if not shards:
            return pl.DataFrame(schema={"key": pl.String})
        return pl.concat(shards).unique("key", keep="last", maintain_order=True)
