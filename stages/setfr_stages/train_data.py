"""The training faces: which rows they are, and a disk-backed copy of them grouped by person."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from setfr.datasets.people import also_in
from setfr.errors import InputError
from setfr.learning.sampling import People
from setfr_stages.job import Job
from setfr_stages.progress import Progress
from setfr_stages.tables import as_matrix, read_arrow, read_json, read_table


@dataclass(frozen=True)
class TrainingRows:
    """Where the training faces are stored.

    `table` has one row for each distinct face of a person, sorted by `person` (dense): its
    `medium`, and its place as `offset` within `parts[part]`.
    """

    parts: list[Path]
    table: pl.DataFrame
    dim: int


def training_templates(job: Job) -> pl.DataFrame:
    """The templates to train on, with their subjects. Refuses people who are also tested."""
    own = read_table(job.inputs["index"] / "templates.parquet")
    training = own.filter(split="train")
    if job.plan["separate"]:
        other = read_table(job.inputs["train_index"] / "templates.parquet")
        training = other.filter(split="train") if (other["split"] == "train").any() else other
    if training.is_empty():
        raise InputError(
            f"{job.plan['learn']} has to be trained, and the dataset has no train split. Set train.dataset, "
            "mark rows with split=train in the manifest, or give train.weights."
        )
    _refuse_shared_people(training["subject"], own.filter(split="test")["subject"], job)
    return training.select("template", "subject")


def _refuse_shared_people(training: pl.Series, test: pl.Series, job: Job) -> None:
    way_out = "Put each person in one split, or set train.dataset to a dataset of other people."
    if job.plan["separate"]:
        if job.plan["train"]["unrelated_ids"]:
            return
        way_out = (
            "Remove them from train.dataset. If equal ids name different people in the two datasets, "
            "as when each numbers its own, set train.unrelated_ids=true."
        )
        shared = training.filter(also_in(training, test))
    else:
        shared = training.filter(training.is_in(test.implode()))
    if names := shared.drop_nulls().unique().sort().to_list():
        raise InputError(
            f"{len(names):,} subject(s) are in both the training and the test data ({', '.join(names[:5])}"
            f"{', ...' if len(names) > 5 else ''}), which would inflate the results. {way_out}"
        )


def training_rows(job: Job) -> TrainingRows:
    """List the training faces without reading their embeddings."""
    templates = training_templates(job)
    folder = job.inputs["train_extract" if job.plan["separate"] else "extract"]
    dim, test_dim = (read_json(path / "extract.json")["dim"] for path in (folder, job.inputs["extract"]))
    if dim != test_dim:
        raise InputError(
            f"The training embeddings have length {dim} and the test embeddings {test_dim}. "
            "Both must come from one encoder: check train.encoder_path."
        )
    parts = sorted(folder.glob("part-*.parquet"))
    table = (
        pl.concat(
            read_table(path, ["template", "face", "medium"]).with_row_index("offset").with_columns(part=number)
            for number, path in enumerate(parts)
        )
        .join(
            templates.select("template", person=pl.col("subject").rank("dense")), on="template", maintain_order="left"
        )
        .unique(["person", "face"], keep="first", maintain_order=True)
        .sort("person", maintain_order=True)
        .select(pl.col("person").rank("dense") - 1, "medium", "part", "offset")
    )
    if (count := table["person"].n_unique()) < 2:
        raise InputError(
            f"The training data has usable faces of {count} subject(s). Training tells people apart, "
            "so it needs at least two, and hundreds to be useful."
        )
    return TrainingRows(parts, table, dim)


@contextmanager
def open_people(rows: TrainingRows, scratch: Path) -> Iterator[People]:
    """Copy the faces, a partition at a time, to float16 unit rows in a temporary memory map."""
    table = rows.table.with_row_index("place")
    with tempfile.TemporaryFile(dir=scratch) as file:
        # Plain writes: a full disk is then an error, where a write through a map would be a crash.
        with Progress("train: reading", len(table)) as progress:
            for (part,), wanted in table.group_by("part", maintain_order=True):
                faces = as_matrix(read_arrow(rows.parts[part], ["embedding"])["embedding"])
                faces = faces[wanted["offset"].to_numpy()]
                faces /= np.maximum(np.linalg.norm(faces, axis=1, keepdims=True), 1e-12)
                places = wanted["place"].to_numpy().astype(np.int64)
                breaks = np.flatnonzero(np.diff(places) != 1) + 1
                for first, run in zip(places[np.r_[0, breaks]], np.split(faces, breaks), strict=True):
                    file.seek(first * rows.dim * np.dtype(np.float16).itemsize)
                    file.write(run.astype(np.float16).tobytes())
                progress.advance(len(wanted))
        file.flush()
        mapped = np.memmap(file, dtype=np.float16, mode="r", shape=(len(table), rows.dim))
        starts = np.r_[0, np.cumsum(np.bincount(table["person"].to_numpy()))]
        yield People(np.asarray(mapped), starts, table["medium"].to_numpy())
