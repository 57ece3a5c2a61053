"""What `index` stores: a dataset as numbered tables."""

import filecmp
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl
import pyarrow as pa

from setfr.datasets.labels import no_labels
from setfr.evaluation.protocol import Pairs, Protocol, make_protocol, number_type
from setfr.faces.columns import BOX, POINTS
from setfr_stages.storage.files import read_json, write_json
from setfr_stages.storage.places import found_path, stored_path
from setfr_stages.storage.tables import read_table, write_table

if TYPE_CHECKING:
    from setfr.datasets.index import Index

_TABLES = {
    "faces": ("face", "path", "frame", *BOX, *POINTS, "score", "file_size", "file_mtime", "file_sha256"),
    "members": ("template", "face", "medium", "row", "quality"),
    "templates": ("template", "id", "subject", "split", "fold"),
    "pairs": ("a", "b", "same", "fold"),
    "searches": ("fold", "gallery", "role", "template"),
    "labels": ("column", "template", "value", "mixed"),
}


@dataclass(frozen=True)
class IndexFolder:
    path: Path
    workspace: Path = Path()

    def write(self, index: "Index", name: str | None) -> None:
        for table, columns in _TABLES.items():
            write_table(getattr(index, table).select(columns), self._file(table))
        about = {
            "root": stored_path(index.root, self.workspace) if index.root else None,
            "name": name,
            "all_pairs": index.all_pairs,
            "fold_kind": index.fold_kind,
            "source_rows": index.source_rows,
            "notes": index.notes,
        }
        write_json(about, self.path / "index.json")

    def faces(self, *columns: str) -> pl.DataFrame:
        return read_table(self._file("faces"), columns or None)

    def files(self) -> list[str]:
        """The photos and videos that were there when it was made, from its root."""
        return self.faces("path", "file_size").drop_nulls()["path"].unique(maintain_order=True).to_list()

    def members(self, *columns: str) -> pl.DataFrame:
        return read_table(self._file("members"), columns or None)

    def templates(self, *columns: str) -> pl.DataFrame:
        return read_table(self._file("templates"), columns or None)

    def labels(self) -> pl.DataFrame:
        """An index from before there were any has none."""
        return read_table(self._file("labels")) if self._file("labels").exists() else no_labels()

    @property
    def root(self) -> Path:
        """Where the faces' paths start."""
        return found_path(str(self._about()["root"]), self.workspace)

    @property
    def source_rows(self) -> int:
        return int(self._about()["source_rows"])

    @property
    def notes(self) -> list[str]:
        return list(self._about()["notes"])

    def protocol(self) -> Protocol:
        about, templates, pairs = self._about(), self.templates(), None
        if not about["all_pairs"]:
            a, b = (self._pair_column(side, number_type(len(templates))) for side in "ab")
            fold = self._pair_column("fold", "int16") if about["fold_kind"] else None
            pairs = Pairs(a, b, self._pair_column("same", bool), fold)
        return make_protocol(templates, pairs, read_table(self._file("searches")), about["fold_kind"])

    def differs_from(self, other: "IndexFolder") -> str | None:
        """The first table of the protocol that is not the same in both."""
        for table in ("templates", "pairs", "searches"):
            ours, theirs = self._file(table), other._file(table)
            if ours != theirs and not filecmp.cmp(ours, theirs) and not read_table(ours).equals(read_table(theirs)):
                return table
        return None

    def _pair_column(self, name: str, dtype: Any) -> Any:
        """One column at a time, so that the whole table is never in memory beside its arrays."""
        column = read_table(self._file("pairs"), [name])[name].to_numpy().astype(dtype)
        pa.default_memory_pool().release_unused()
        return column

    def _about(self) -> dict[str, Any]:
        return read_json(self.path / "index.json")

    def _file(self, table: str) -> Path:
        return self.path / f"{table}.parquet"
