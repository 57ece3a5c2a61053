"""What `align` stores: each face's transform to the encoder's crop, and a contact sheet."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from setfr.faces.align import Floats
from setfr.faces.columns import MATRIX
from setfr_stages.storage.files import read_json, write_json
from setfr_stages.storage.tables import read_table, write_table

if TYPE_CHECKING:
    from PIL.Image import Image

_FACES, _ABOUT, _SHEET = "faces.parquet", "align.json", "contact_sheet.jpg"


@dataclass(frozen=True)
class AlignFolder:
    path: Path

    def write(self, faces: pl.DataFrame, matrices: Floats, kind: str, size: int) -> None:
        """`matrices` is (faces, 2, 3), with NaN for a face that has no crop."""
        columns = zip(MATRIX, matrices.reshape(-1, 6).T, strict=True)
        transforms = [pl.Series(name, values, nan_to_null=True) for name, values in columns]
        write_table(faces.select("face", "usable", *transforms), self.path / _FACES)
        write_json({"size": size, "kind": kind}, self.path / _ABOUT)

    def write_sheet(self, sheet: "Image") -> None:
        sheet.save(self.path / _SHEET, quality=85)

    def faces(self, *columns: str) -> pl.DataFrame:
        return read_table(self.path / _FACES, columns or None)

    @property
    def size(self) -> int:
        return int(read_json(self.path / _ABOUT)["size"])

    def sheet(self) -> bytes | None:
        """A JPEG; None where there were no images."""
        return (self.path / _SHEET).read_bytes() if (self.path / _SHEET).exists() else None
