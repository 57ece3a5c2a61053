"""What `detect` stores: a finding for every face, and the findings of all runs so far."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from setfr.faces.columns import BOX, POINTS
from setfr_stages.storage.shards import ShardStore
from setfr_stages.storage.tables import read_table, write_csv, write_table

_FACES = "faces.parquet"
_COLUMNS = ("face", "status", "usable", "detail", *BOX, *POINTS, "score")


@dataclass(frozen=True)
class DetectFolder:
    path: Path

    def write(self, found: pl.DataFrame) -> None:
        write_table(found.select(_COLUMNS), self.path / _FACES)

    def faces(self, *columns: str) -> pl.DataFrame:
        return read_table(self.path / _FACES, columns or None)


class FindingStore(ShardStore):
    """Rows are a `key` and a finding."""

    def __init__(self, work: Path, recipe: Mapping[str, Any], version: int) -> None:
        super().__init__(work, "detect", recipe, version)


def finding_key() -> pl.Expr:
    """All that decides a face's finding under one recipe. `file` is absolute, and `track` null unless followed."""
    parts = [pl.col(name).cast(pl.String).fill_null("") for name in ("file_size", "file_mtime", "frame", *BOX, "track")]
    return pl.concat_str(*parts, "file", separator="|")


def list_failures(failed: pl.DataFrame, work: Path) -> Path:
    """Write the faces that stopped a run, which leaves no result to list them in."""
    path = work / "detect_failures.csv"
    write_csv(failed.select("path", "frame", "status", "detail"), path)
    return path
