"""The training faces: which rows they are, and a disk-backed copy of them grouped by person."""

import hashlib
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from setfr.errors import InputError
from setfr.learning.sampling import Integers, People
from setfr.learning.scorers import Floats


@dataclass(frozen=True)
class TrainingFaces:
    """Each distinct face of each training person, in the order of the table that they were chosen from.

    `rows` are their places in that table. `person` is dense, and `medium` is dense within a person.
    """

    rows: Integers
    person: Integers
    medium: Integers

    def fingerprint(self, embeddings: Iterable[Floats]) -> str:
        """A hash of all that training sees, given these faces' embeddings in blocks of any size."""
        content = hashlib.sha256(np.stack([self.person, self.medium]).astype("<i8").tobytes())
        for block in embeddings:
            content.update(np.ascontiguousarray(block, "<f4").data)
        return content.hexdigest()

    def by_person(
        self, embeddings: Iterable[Floats], dim: int, scratch: Path, advance: Callable[[int], None] = lambda _: None
    ) -> People:
        """Copy the blocks of embeddings to float16 unit rows in a memory map of a nameless file."""
        order = np.argsort(self.person, kind="stable")
        waiting = np.argsort(order)
        with tempfile.TemporaryFile(dir=scratch) as file:
            # Plain writes: a full disk is then an error, where a write through a map would be a crash.
            for block in embeddings:
                faces = block / np.maximum(np.linalg.norm(block, axis=1, keepdims=True), 1e-12)
                places, waiting = np.split(waiting, [len(faces)])
                breaks = np.flatnonzero(np.diff(places) != 1) + 1
                for first, run in zip(places[np.r_[0, breaks]], np.split(faces, breaks), strict=True):
                    file.seek(first * dim * np.dtype(np.float16).itemsize)
                    file.write(run.astype(np.float16).tobytes())
                advance(len(faces))
            file.flush()
            mapped = np.memmap(file, dtype=np.float16, mode="r", shape=(len(order), dim))
        return People(np.asarray(mapped), np.r_[0, np.cumsum(np.bincount(self.person))], self.medium[order])


def training_faces(embedded: pl.DataFrame, templates: pl.DataFrame) -> TrainingFaces:
    """Choose from `embedded` (`template`, `face`, `medium`) the faces of `templates` (`template`, `subject`)."""
    table = (
        embedded.with_row_index("place")
        .join(templates, on="template", maintain_order="left")
        .unique(["subject", "face"], keep="first", maintain_order=True)
        .select("place", pl.col("subject").rank("dense") - 1, pl.col("medium").rank("dense").over("subject"))
    )
    if (count := table["subject"].n_unique()) < 2:
        raise InputError(
            f"The training data has usable faces of {count} subject(s). Training tells people apart, "
            "so it needs at least two, and hundreds to be useful."
        )
    if count == len(table):
        raise InputError("Every training subject has one face, so there is no pooling to learn. Give several each.")
    return TrainingFaces(*table.to_numpy().astype(np.int64).T)
