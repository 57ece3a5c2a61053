"""The faces on which an encoder's scaling and channel order are tried before a long run."""

import csv
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from setfr.encoders import conventions
from setfr.encoders.encoder import Encoder
from setfr.encoders.onnx_runtime import OnnxRunner
from setfr.encoders.runner import Crops
from setfr.encoders.spec import Placement
from setfr.faces import align
from setfr.faces.columns import MATRIX
from setfr.faces.crops import read_crops
from setfr_stages.engine.job import Job
from setfr_stages.engine.plans import ExtractPlan, ResolvedEncoder
from setfr_stages.storage.index import IndexFolder
from setfr_stages.storage.template import sample_manifest

SAMPLE_PEOPLE, SAMPLE_FACES_EACH = 12, 2
# The wrong order costs only about a tenth of d′. A few people say whether it is worth trying many.
OWN_PEOPLE, OWN_FACES_EACH = (12, 48), 3
# The sample's portraits are framed alike, so one box serves and no detector has to be loaded.
_SAMPLE_BOX = np.array([[24.0, 30.0, 100.0, 128.0]])
_LEAST_COLOUR = 3  # Mean difference between red and blue, of 255.

Labelled = tuple[Crops, NDArray[Any]]


def check_before_run(job: Job[ExtractPlan], faces: pl.DataFrame) -> list[str]:
    """Warnings about the scaling, from the sample's grey faces, and the channel order, from the dataset's own."""
    encoder, threads = job.plan.encoder, job.execution.workers
    runner = plain_runner(encoder)
    scaling = check_scaling(runner, encoder.crop.kind, threads)
    order = None
    for count in OWN_PEOPLE:
        if own := _own_faces(job.inputs.index, faces, runner.spec.size, count):
            order = conventions.judge(runner, conventions.other_order(runner.spec), *own, threads)
            if order.rival <= order.separation:
                break
    return [verdict.warning for verdict in (scaling, order) if verdict and verdict.warning]


def plain_runner(encoder: ResolvedEncoder) -> OnnxRunner:
    """The model in fp32 on this machine's CPU, tried once, wherever the run itself happens."""
    spec = replace(encoder.spec(), runtime="onnxruntime", precision="fp32")
    runner = Encoder(spec, Placement("cpu")).runner
    assert isinstance(runner, OnnxRunner)
    return runner


def check_scaling(runner: OnnxRunner, crop: str, threads: int) -> conventions.Verdict:
    others = conventions.other_scalings(runner.spec)
    return conventions.judge(runner, others, *sample_faces(crop, runner.spec.size), threads)


def sample_faces(crop: str, size: int) -> Labelled:
    """Crops of a few clean photos of a few of the sample's people, and who each shows."""
    folder = sample_manifest().parent
    photos = defaultdict(list)
    with sample_manifest().open(encoding="utf-8", newline="") as manifest:
        for row in csv.DictReader(manifest):
            if "photo" in row["media"]:
                photos[row["subject"]].append(folder / row["path"])
    chosen = [(person, path) for person in list(photos)[:SAMPLE_PEOPLE] for path in photos[person][:SAMPLE_FACES_EACH]]
    matrix = align.crop_transforms(_SAMPLE_BOX, np.full((1, 5, 2), np.nan), crop, size)
    crops = read_crops([path for _, path in chosen], [None] * len(chosen), matrix.repeat(len(chosen), axis=0), size)
    for each in crops:
        if isinstance(each, Exception):
            raise each
    return np.array(crops), np.array([person for person, _ in chosen])


def _own_faces(index: IndexFolder, faces: pl.DataFrame, size: int, count: int) -> Labelled | None:
    """Colour crops of up to `count` people who appear in several media, one from each; None if there are too few."""
    subjects = index.templates("template", "subject")
    members = (
        index.members("template", "face", "medium")
        .join(faces.select("face"), on="face", how="semi", maintain_order="left")
        .unique("medium", keep="first", maintain_order=True)
        .unique("face", keep="first", maintain_order=True)
        .join(subjects, on="template", maintain_order="left")
        .filter(pl.len().over("subject") > 1)
        .group_by("subject", maintain_order=True)
        .head(OWN_FACES_EACH)
    )
    people = members["subject"].unique(maintain_order=True)
    people = people.gather_every(max(1, len(people) // count)).head(count)
    chosen = members.filter(pl.col("subject").is_in(people.implode())).join(faces, on="face", maintain_order="left")
    paths = [index.root / path for path in chosen["path"]]
    crops = read_crops(paths, chosen["frame"].to_list(), chosen.select(MATRIX).to_numpy(), size)
    coloured = [
        row
        for row, crop in enumerate(crops)
        if isinstance(crop, np.ndarray) and np.abs(crop[..., 0].astype(int) - crop[..., 2]).mean() >= _LEAST_COLOUR
    ]
    labels = chosen["subject"].to_numpy()[coloured]
    if (np.unique(labels, return_counts=True)[1] > 1).sum() < conventions.MIN_PEOPLE:
        return None
    return np.array([crops[row] for row in coloured]), labels
