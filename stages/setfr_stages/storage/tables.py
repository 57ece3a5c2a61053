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


def write_table(table: pl.DataFrame | pa.Table, path: Path) -> None:
    """Write atomically. Vectors barely compress, so they are stored plain, which reads fastest."""
    arrow = table.to_arrow() if isinstance(table, pl.DataFrame) else table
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


def read_arrow(path: Path, columns: Sequence[str] | None = None) -> pa.Table:
    with pq.ParquetFile(path) as file:
        check_version(int((file.schema_arrow.metadata or {}).get(_VERSION_KEY, FORMAT_VERSION)), path)
        return file.read(None if columns is None else list(columns))


def read_table(path: Path, columns: Sequence[str] | None = None) -> pl.DataFrame:
    return pl.DataFrame(read_arrow(path, columns))


def vectors_column(vectors: NDArray[Any]) -> pa.FixedSizeListArray:
    """(n, d) as a `fixed_size_list<float32>` column."""
    flat = np.ascontiguousarray(vectors, dtype=np.float32).reshape(-1)
    return pa.FixedSizeListArray.from_arrays(pa.array(flat), vectors.shape[1])


def as_matrix(column: pa.Array | pa.ChunkedArray | pl.Series) -> NDArray[np.float32]:
    """A column of vectors as (n, d). The result may be a read-only view."""
    array = column.to_arrow() if isinstance(column, pl.Series) else column
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    return array.flatten().to_numpy().reshape(len(array), array.type.list_size)


def write_csv(table: pl.DataFrame, path: Path) -> None:
    """Write atomically, with an apostrophe before text that a spreadsheet would run as a formula."""
    with atomic(path) as partial:
        table.with_columns(pl.col(pl.String).str.replace(r"^([=+\-@\t\r])", "'$1")).write_csv(partial)
