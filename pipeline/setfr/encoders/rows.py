"""Random access to a matrix on disk that costs only the memory of the rows asked for."""

import tempfile
import threading
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from setfr.errors import InputError


class RowFile:
    """`count` rows of `width` numbers, back to back from byte `offset` of a file. Threads may share it.

    Rows are read, not mapped: every mapped page that is touched would count as this process's memory.
    """

    def __init__(self, file: IO[bytes], count: int, width: int, dtype: DTypeLike, offset: int = 0) -> None:
        self.count, self.width = count, width
        self._file, self._offset = file, offset
        self._dtype = np.dtype(dtype)
        self._lock = threading.Lock()

    @classmethod
    def scratch(cls, folder: Path) -> "RowFile":
        """An empty float32 matrix in a nameless file in `folder`, which not even a killed run leaves behind."""
        folder.mkdir(parents=True, exist_ok=True)
        return cls(tempfile.TemporaryFile(dir=folder), 0, 0, np.float32)

    def append(self, rows: NDArray[Any]) -> None:
        """Add (n, width) rows at the end. The first ones set the width."""
        if self.count and rows.shape[1] != self.width:
            raise ValueError(f"rows of {rows.shape[1]} numbers follow rows of {self.width}")
        with self._lock:
            self._file.seek(0, 2)
            self._file.write(np.ascontiguousarray(rows, self._dtype).data)
            self.count, self.width = self.count + len(rows), rows.shape[1]

    def take(self, rows: NDArray[np.integer]) -> NDArray[np.float32]:
        """The numbered rows as (n, width), in the order given, with one read for each run of neighbours."""
        result = np.empty((len(rows), self.width), self._dtype)
        if len(rows):
            stride = self.width * self._dtype.itemsize
            target = result.reshape(-1).view(np.uint8).data
            starts = np.flatnonzero(np.diff(rows, prepend=-2) != 1)
            edges = (np.append(starts, len(rows)) * stride).tolist()
            places = (rows[starts].astype(np.int64) * stride + self._offset).tolist()
            with self._lock:
                for place, begin, end in zip(places, edges, edges[1:], strict=False):
                    self._file.seek(place)
                    if self._file.readinto(target[begin:end]) != end - begin:  # type: ignore[attr-defined]
                        raise InputError(f"{self._file.name} ends before its last row. Copy it again.")
        return result.astype(np.float32, copy=False)

    def close(self) -> None:
        self._file.close()
