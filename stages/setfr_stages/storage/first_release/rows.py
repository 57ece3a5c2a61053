"""Adopting the first release's detections and embeddings, wherever their old key still matches the file."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from setfr.faces.columns import BOX, MATRIX
from setfr_stages.storage.detect import FindingStore
from setfr_stages.storage.embeddings import EmbeddingStore
from setfr_stages.storage.first_release import SOURCE
from setfr_stages.storage.hashes import digest, recall
from setfr_stages.storage.shards import ShardStore
from setfr_stages.storage.tables import read_table

SIGHTINGS = "adopted"
_SIGHTING = pl.Schema({"key": pl.String, "file_sha256": pl.String})


def adopt_findings(store: FindingStore, settings: dict[str, Any], faces: pl.DataFrame, root: Path) -> None:
    """Copy to `store` what the first release found for `faces`, which have their `key`, `file` and `track`."""
    old = FindingStore(_old_folder(store, "detect", settings))
    if len(faces := _unchanged(faces, root, store.folder.parent)) and old.folder.is_dir():
        parts = (pl.col(name).cast(pl.String).fill_null("") for name in ("file_size", "file_mtime", "frame", *BOX))
        keys = faces.select(old=pl.concat_str(*parts, pl.col("track").fill_null(""), "file", separator="|"), new="key")
        store.append(_rekeyed(old.findings(), keys.unique("new")))


def adopt_embeddings(store: EmbeddingStore, settings: dict[str, Any], crops: pl.DataFrame, root: Path) -> None:
    """Copy to `store` the first release's embeddings of `crops`, which have their `key`."""
    old = EmbeddingStore(_old_folder(store, "extract", settings))
    if len(crops := _unchanged(crops, root, store.folder.parent)) and old.folder.is_dir():
        identities = crops.select("path", "frame", "file_size", "file_mtime").iter_rows()
        digests = b"".join(
            hashlib.blake2b(ascii((str(root), identity)).encode() + matrix.tobytes(), digest_size=8).digest()
            for identity, matrix in zip(identities, crops.select(MATRIX).to_numpy(order="c"), strict=True)
        )
        keys = crops.select(old=np.frombuffer(digests, "<i8"), new="key")
        for file in old.files():
            store.append(_rekeyed(read_table(file), keys))
        if store.warnings() is None and (warnings := old.warnings()) is not None:
            store.remember(warnings)


def _old_folder(store: ShardStore, stage: str, settings: dict[str, Any]) -> Path:
    return store.folder.parent / f"{stage}-{digest({**settings, 'code': SOURCE[stage]})}"


def _rekeyed(rows: pl.DataFrame, keys: pl.DataFrame) -> pl.DataFrame:
    return rows.join(keys, left_on="key", right_on="old", maintain_order="left").with_columns(key="new").drop("new")


def _unchanged(faces: pl.DataFrame, root: Path, work: Path) -> pl.DataFrame:
    """The faces whose file has the content that it had when its path, size and time were first seen.

    So an old row is adopted once, and not again for a file that replaces it and keeps its size and time.
    """
    if not any("code" in recall(recipe) for recipe in work.glob("*/recipe.json")):
        return faces.clear()
    sightings = ShardStore(work / SIGHTINGS)
    now = faces.select(
        "file_sha256", key=pl.concat_str(pl.lit(str(root)), "path", "file_size", "file_mtime", separator="|")
    )
    sightings.append(now.unique("key").join(sightings.read(_SIGHTING), on="key", how="anti"))
    first = now.join(sightings.read(_SIGHTING), on="key", how="left", maintain_order="left", suffix="_first")
    return faces.filter(first["file_sha256"] == first["file_sha256_first"])
