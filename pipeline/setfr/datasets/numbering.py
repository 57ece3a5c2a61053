"""From text ids to their positions, for columns of tens of millions."""

import numpy as np
import polars as pl


class Numbering:
    """Finds ids in a list of distinct ones.

    Ids that are plain whole numbers, as the benchmarks' are, index an array instead of being hashed.
    """

    def __init__(self, ids: pl.Series) -> None:
        self._ids = pl.Enum(ids)
        self._positions = None
        if ids.str.contains(r"^(0|[1-9][0-9]{0,6})$").all():
            values = ids.cast(pl.Int32).to_numpy()
            self._positions = np.zeros(values.max() + 2, np.uint32)
            self._positions[values] = np.arange(len(ids))
            self._digits = np.zeros(values.max() + 2, np.uint8)
            self._digits[values] = ids.str.len_bytes().to_numpy()

    def __call__(self, ids: pl.Series) -> pl.Series:
        """Each id's position, or null for one that is not in the list."""
        if self._positions is not None:
            unknown = len(self._positions) - 1
            values = ids.cast(pl.UInt32, strict=False).fill_null(unknown).to_numpy().clip(max=unknown)
            # Equal lengths rule out both unknown numbers and other spellings, such as 007 for 7.
            if np.array_equal(self._digits[values], ids.str.len_bytes().to_numpy()):
                return pl.Series(self._positions[values])
        return ids.cast(self._ids, strict=False).to_physical()
