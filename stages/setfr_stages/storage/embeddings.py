"""The embeddings of all runs so far, by encoder and crop."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from setfr.encoders.rows import RowFile
from setfr.errors import InputError
from setfr.faces.columns import MATRIX
from setfr_stages.storage.files import read_json, write_json
from setfr_stages.storage.shards import ShardStore
from setfr_stages.storage.tables import read_table, vectors_column

Keys = NDArray[np.int64]
_KEY_BLOCK = 65_536
_WARNINGS = "conventions.json"


class Gathered(NamedTuple):
    """Embeddings in one scratch file, each key's row in it, and the runtimes that made them."""

    vectors: RowFile
    rows: NDArray[np.int64]
    providers: list[str]


def crop_keys(crops: pl.DataFrame, root: Path) -> pl.Series:
    """A key of each crop's file, frame and transform."""
    keys = bytearray()
    for block in crops.iter_slices(_KEY_BLOCK):
        identities = block.select("path", "frame", "file_size", "file_mtime").iter_rows()
        for identity, matrix in zip(identities, block.select(MATRIX).to_numpy(order="c"), strict=True):
            keys += hashlib.blake2b(ascii((str(root), identity)).encode() + matrix.tobytes(), digest_size=8).digest()
    return pl.Series("key", np.frombuffer(keys, "<i8"))


class EmbeddingStore(ShardStore):
    """Rows are a `key`, the `provider` that computed it and an `embedding`."""

    def __init__(self, work: Path, recipe: Mapping[str, Any], version: int) -> None:
        super().__init__(work, "extract", recipe, version)

    def keys(self) -> pl.Series:
        return super().keys().cast(pl.Int64)

    def add(self, keys: Keys, embeddings: NDArray[np.float32], provider: str) -> None:
        self.append(pl.DataFrame({"key": keys, "provider": provider, "embedding": vectors_column(embeddings)}))

    def gather(self, keys: Keys) -> Gathered:
        """Copy the embeddings of `keys` to one file, a shard at a time."""
        wanted, inverse = np.unique(keys, return_inverse=True)
        rows = np.full(len(wanted), -1)
        vectors, providers = RowFile.scratch(self.folder), set()
        for file in self.files() if len(wanted) else []:
            stored = read_table(file, ["key"])["key"].to_numpy()
            places = np.searchsorted(wanted, stored).clip(max=len(wanted) - 1)
            new = (wanted[places] == stored) & (rows[places] < 0)
            if new.any():
                shard = read_table(file, ["provider", "embedding"])
                rows[places[new]] = vectors.count + np.arange(new.sum())
                vectors.append(shard["embedding"].to_numpy()[new])
                providers.add(shard["provider"][0])
        if (rows < 0).any():
            vectors.close()
            raise InputError(
                f"{self.folder} lacks {(rows < 0).sum():,} embeddings that were just computed. "
                "On a cluster, every worker must see this folder under the same path."
            )
        return Gathered(vectors, rows[inverse], sorted(providers))

    def warnings(self) -> list[str] | None:
        """What the check of this recipe's scaling and channel order said; None if it has not run."""
        return read_json(self.folder / _WARNINGS)["warnings"] if (self.folder / _WARNINGS).is_file() else None

    def remember(self, warnings: list[str]) -> None:
        write_json({"warnings": warnings}, self.folder / _WARNINGS)
