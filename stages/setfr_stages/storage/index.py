"""What `index` stores: a dataset as numbered tables."""

import filecmp
from dataclasses import dataclass, replace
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


_WHOLE = "whole_"


@dataclass(frozen=True)
class IndexFolder:
    """If anything was excluded, the folder also holds the `whole` index, whose files' names have a `prefix`."""

    path: Path
    workspace: Path = Path()
    prefix: str = ""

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
            "names_people": index.names_people,
            "left_out": index.left_out,
            "copies": index.copies,
        }
        write_json(about, self._about_file)

    def write_whole(self, index: "Index", name: str) -> None:
        replace(self, prefix=_WHOLE).write(index, name)

    def write_exclusions(self, entries: pl.DataFrame) -> None:
        write_table(entries.select("template", "row", "dataset", "line"), self._file("exclusions"))

    def exclusions(self) -> pl.DataFrame | None:
        """The entries of `dataset.exclude`, if it is set."""
        file = self._file("exclusions")
        return read_table(file).with_columns(file=pl.lit("dataset.exclude")) if file.exists() else None

    @property
    def whole(self) -> "IndexFolder":
        """The dataset before `dataset.exclude`. It numbers faces and templates in its own way."""
        whole = replace(self, prefix=_WHOLE)
        return whole if whole._about_file.exists() else self

    def read(self) -> "Index":
        from setfr.datasets.index import Index

        tables: dict[str, Any] = {table: read_table(self._file(table)) for table in _TABLES if table != "labels"}
        about = {key: value for key, value in self._about().items() if key not in ("root", "name")}
        return Index(self.root, labels=self.labels(), **tables, **about)

    def left_out_ids(self) -> pl.Series:
        """Of the templates that `dataset.exclude` dropped."""
        return self.whole.templates("id").join(self.templates("id"), on="id", how="anti")["id"]

    def faces(self, *columns: str) -> pl.DataFrame:
        return read_table(self._file("faces"), columns or None)

    def files(self) -> list[str]:
        """The photos and videos that were there when it was made, from its root."""
        return self.whole.faces("path", "file_size").drop_nulls()["path"].unique(maintain_order=True).to_list()

    def members(self, *columns: str) -> pl.DataFrame:
        return read_table(self._file("members"), columns or None)

    def templates(self, *columns: str) -> pl.DataFrame:
        return read_table(self._file("templates"), columns or None)

    def searches(self) -> pl.DataFrame:
        return read_table(self._file("searches"))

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
        about = self._about()
        return [*about["notes"], *filter(None, [about.get("copies")])]

    @property
    def names_people(self) -> bool:
        return bool(self._about().get("names_people", True))

    @property
    def left_out(self) -> str | None:
        return self._about().get("left_out")

    def protocol(self) -> Protocol:
        about, templates, pairs = self._about(), self.templates(), None
        if not about["all_pairs"]:
            a, b = (self._pair_column(side, number_type(len(templates))) for side in "ab")
            fold = self._pair_column("fold", "int16") if about["fold_kind"] else None
            pairs = Pairs(a, b, self._pair_column("same", bool), fold)
        return make_protocol(templates, pairs, self.searches(), about["fold_kind"])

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
        return read_json(self._about_file)

    @property
    def _about_file(self) -> Path:
        return self.path / f"{self.prefix}index.json"

    def _file(self, table: str) -> Path:
        return self.path / f"{self.prefix}{table}.parquet"
