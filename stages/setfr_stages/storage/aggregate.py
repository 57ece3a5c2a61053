"""What `aggregate` stores: a vector for each template, a weight for each face, and the pieces they are joined from."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from setfr.burst.arrays import Floats, Ints
from setfr.calibration.cohort import CohortScale
from setfr.calibration.quality import LengthScale
from setfr.errors import InputError
from setfr.pooling.apply import Result
from setfr_stages.storage.extract import ExtractFolder, Partition
from setfr_stages.storage.files import read_json, write_json
from setfr_stages.storage.hashes import digest
from setfr_stages.storage.stamps import files_of
from setfr_stages.storage.tables import is_whole, read_table, read_vectors, vectors_column, write_table

_TEMPLATES, _FACES, _ABOUT = "templates.parquet", "faces.parquet", "aggregate.json"
_WHITENING = "whitening.parquet"
_COHORT = ("cohort_mean", "cohort_deviation")


class Joined(NamedTuple):
    """All pieces, row for row with the index's templates, and then the table of faces."""

    sizes: Ints
    degree: Floats
    vectors: Floats
    faces: pl.DataFrame

    @property
    def failed(self) -> NDArray[np.bool_]:
        return np.asarray(~self.vectors.any(axis=1))


@dataclass(frozen=True)
class AggregateFolder:
    path: Path

    def write(
        self,
        joined: Joined,
        cohort: CohortScale | None,
        method: str,
        scale: LengthScale,
        notes: list[str],
        marks: dict[str, Any],
    ) -> None:
        """`marks` are what must go into the metrics with every figure."""
        templates = {
            "template": np.arange(len(joined.sizes), dtype=np.int32),
            "faces": joined.sizes,
            "burst_degree": pl.Series(np.where(joined.sizes == 0, np.nan, joined.degree), nan_to_null=True),
            "failed": joined.failed,
            "vector": vectors_column(joined.vectors),
        }
        if cohort:
            templates |= dict(zip(_COHORT, cohort, strict=True))
        write_table(pl.DataFrame(templates), self.path / _TEMPLATES)
        write_table(joined.faces, self.path / _FACES)
        about = {"method": method, "norm_mean": scale.mean, "norm_std": scale.deviation, "notes": notes}
        write_json(about | {"marks": marks, "cohort": cohort is not None}, self.path / _ABOUT)

    def write_whitening(self, matrix: Floats) -> None:
        """So that the report can see the faces as the method did, wherever the result is copied."""
        write_table(pl.DataFrame({"row": vectors_column(matrix)}), self.path / _WHITENING)

    def whitening(self) -> Floats | None:
        return read_vectors(self.path / _WHITENING, "row") if (self.path / _WHITENING).exists() else None

    def templates(self, *columns: str) -> pl.DataFrame:
        return read_table(self.path / _TEMPLATES, columns)

    def vectors(self) -> Floats:
        return read_vectors(self.path / _TEMPLATES, "vector")

    def cohort(self) -> CohortScale | None:
        if not read_json(self.path / _ABOUT).get("cohort"):
            return None
        return CohortScale(*(column.to_numpy() for column in self.templates(*_COHORT)))

    @property
    def marks(self) -> dict[str, Any]:
        return dict(read_json(self.path / _ABOUT).get("marks", {}))

    def faces(self, *columns: str) -> pl.DataFrame:
        return read_table(self.path / _FACES, columns)

    @property
    def notes(self) -> list[str]:
        return list(read_json(self.path / _ABOUT)["notes"])


class Bursts:
    """Each partition's burst degrees and groups: a few bytes a face, which a new method or λ leaves as they are."""

    def __init__(self, work: Path, embedded: ExtractFolder, recipe: Any) -> None:
        contents = files_of(embedded.path).items()
        self._files = {name: work / "bursts" / f"{digest([sha256, recipe])}.parquet" for name, (_, sha256) in contents}

    def read(self, part: Partition) -> tuple[Floats, Ints] | None:
        if not is_whole(self._files[part.path.name]):
            return None
        table = read_table(self._files[part.path.name])
        return table["burst_degree"].to_numpy(), table["group"].to_numpy()

    def write(self, part: Partition, degree: Floats, groups: Ints) -> None:
        write_table(pl.DataFrame({"burst_degree": degree, "group": groups}), self._files[part.path.name])


class Pieces:
    """One variant's finished partitions, from which an interrupted run continues, and what all its tasks read."""

    def __init__(self, work: Path, key: str) -> None:
        self.folder = work / "aggregate" / key

    def write_qualities(self, qualities: pl.DataFrame) -> None:
        write_table(qualities.select("row", "face", "quality"), self._file("scores"))

    def qualities(self, members: pl.DataFrame) -> Floats:
        keys = ["row", "face"]
        scored = members.select(keys).join(read_table(self._file("scores")), on=keys, how="left", maintain_order="left")
        return scored["quality"].to_numpy().astype(np.float64)

    def has(self, part: Partition) -> bool:
        return is_whole(self._file("templates", part)) and is_whole(self._file("faces", part))

    def write(self, part: Partition, members: pl.DataFrame, result: Result, degree: Floats, groups: Ints) -> None:
        """`degree` and `groups` go by face."""
        faces = members.select("template", "face", "row").with_columns(
            quality=pl.Series(result.quality, dtype=pl.Float32),
            weight=pl.Series(result.weights, dtype=pl.Float32),
            group=pl.Series(groups, dtype=pl.Int32),
        )
        numbers, starts, sizes = np.unique(members["template"].to_numpy(), return_index=True, return_counts=True)
        templates = {"template": numbers, "faces": sizes, "burst_degree": degree[starts]}
        write_table(faces, self._file("faces", part))
        write_table(
            pl.DataFrame({**templates, "vector": vectors_column(result.vectors)}), self._file("templates", part)
        )

    def join(self, parts: list[Partition], count: int) -> Joined:
        """Of `count` templates, those with no piece have no faces and a zero vector."""
        sizes, degree = np.zeros(count, np.int32), np.zeros(count, np.float32)
        vectors = np.zeros((count, 0), np.float32)
        for part in parts:
            piece = read_table(self._file("templates", part))
            numbers, pooled = piece["template"].to_numpy(), piece["vector"].to_numpy()
            if sizes[numbers].any():
                raise InputError(
                    f"{part.path}: holds part of a template that is also in another partition. Rerun extract."
                )
            if not vectors.size:
                vectors = np.zeros((count, pooled.shape[1]), np.float32)
            vectors[numbers] = pooled
            sizes[numbers] = piece["faces"].to_numpy()
            degree[numbers] = piece["burst_degree"].to_numpy()
        faces = pl.concat(read_table(self._file("faces", part)) for part in parts)
        return Joined(sizes, degree, vectors, faces.sort("template", maintain_order=True))

    def remove(self) -> None:
        shutil.rmtree(self.folder)

    def _file(self, table: str, part: Partition | None = None) -> Path:
        return self.folder / (f"{part.path.stem}.{table}.parquet" if part is not None else f"{table}.parquet")
