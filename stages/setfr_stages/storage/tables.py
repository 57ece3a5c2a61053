"""Stored tables: versioned Parquet, and CSV that is safe to open in a spreadsheet."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from setfr.atomic import atomic
from setfr_stages.storage.files import FORMAT_VERSION, check_version

_VERSION_KEY = b"setfr_format_version"


def _versioned(schema: pa.Schema) -> pa.Schema:
    return schema.with_metadata({_VERSION_KEY: str(FORMAT_VERSION)})


def write_table(table: pl.DataFrame, path: Path) -> None:
    """Write atomically. Vectors barely compress, so they are stored plain, which reads fastest."""
    arrow = table.to_arrow()
    scalars = [field.name for field in arrow.schema if not pa.types.is_fixed_size_list(field.type)]
    with atomic(path) as partial:
        pq.write_table(
            arrow.replace_schema_metadata(_versioned(arrow.schema).metadata),
            partial,
            compression=dict.fromkeys(scalars, "snappy"),
            use_dictionary=False,
            write_statistics=scalars,
        )


def write_blocks(blocks: Iterable[pa.Table], schema: pa.Schema, path: Path) -> None:
    """Write atomically a table that is too large to hold."""
    with atomic(path) as partial, pq.ParquetWriter(partial, _versioned(schema)) as writer:
        for block in blocks:
            writer.write_table(block.select(schema.names).cast(schema))


def is_whole(path: Path) -> bool:
    """Whether a table is there and not cut off. One that is cut off is removed, to be made again."""
    try:
        pq.read_metadata(path)
    except FileNotFoundError:
        return False
    except pa.ArrowInvalid:
        path.unlink()
        return False
    return True


def read_table(path: Path, columns: Sequence[str] | None = None) -> pl.DataFrame:
    """Through Polars, which reads vectors twice as fast as Arrow does."""
    check_version(int((pq.read_schema(path).metadata or {}).get(_VERSION_KEY, FORMAT_VERSION)), path)
    return pl.scan_parquet(path, glob=False, hive_partitioning=False).select(columns or pl.all()).collect()


def read_columns(path: Path, schema: pl.Schema) -> pl.DataFrame:
    """Columns that were added after the table was written are null."""
    table = read_table(path, [name for name in pq.read_schema(path).names if name in schema])
    return table.match_to_schema(schema, missing_columns="insert")


def read_vectors(path: Path, column: str) -> NDArray[np.float32]:
    """A column of vectors as (n, d). The result may be read-only."""
    return read_table(path, [column])[column].to_numpy()


def vectors_column(vectors: NDArray[Any]) -> pl.Series:
    """(n, d) as a `fixed_size_list<float32>` column."""
    return pl.Series(np.ascontiguousarray(vectors, dtype=np.float32))


def write_csv(table: pl.DataFrame, path: Path) -> None:
    """Write atomically, with an apostrophe before text that a spreadsheet would run as a formula."""
    with atomic(path) as partial:
        table.with_columns(pl.col(pl.String).str.replace(r"^([=+\-@\t\r])", "'$1")).write_csv(partial)
