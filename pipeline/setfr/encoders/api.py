"""`setfr.embed`: photos in, embeddings out, by the steps and defaults of a workspace."""

import os
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from setfr.encoders.encoder import Encoder
from setfr.encoders.runner import Embeddings
from setfr.encoders.spec import ModelSpec, Placement
from setfr.encoders.stream import embed_files
from setfr.errors import InputError, suggestion
from setfr.faces import findings
from setfr.faces.locate import Finding, Wanted, locate

_CHOICES = {"channel_order": ("rgb", "bgr"), "crop": ("five_point", "grown_box"), "device": ("auto", "cpu", "cuda")}


class Embedded(NamedTuple):
    """Row for row with the photos."""

    features: Embeddings
    """`(n, d)`, unnormalised. Zeros where a photo failed."""
    score: Embeddings
    """The detector's confidence. 0 where a photo failed."""
    status: list[str]
    """`detected`, `given` for an aligned photo, or why it failed, such as `no_face`."""


def embed(
    photos: Iterable[str | os.PathLike[str]],
    model: str | os.PathLike[str],
    *,
    aligned: bool = False,
    flip: bool = False,
    size: int = 112,
    mean: float | Sequence[float] = 127.5,
    std: float | Sequence[float] = 127.5,
    channel_order: str = "rgb",
    crop: str = "five_point",
    device: str = "auto",
) -> Embedded:
    """Find and align each photo's main face, and embed it with an ONNX `model`. `aligned` photos are ready crops.

    The other arguments are the `encoder` settings of those names. A photo that fails gives a warning, not an error.
    """
    if isinstance(photos, str | os.PathLike):
        raise InputError("photos is one path. Give a list of them.")
    for (name, valid), value in zip(_CHOICES.items(), (channel_order, crop, device), strict=True):
        if value not in valid:
            raise InputError(f"{name} cannot be {value!r}. {suggestion(str(value), valid)}")
    if not Path(model).is_file():
        raise InputError(f"{model} is not a file. Give the path of an ONNX model.")
    paths = [os.fspath(photo) for photo in photos]
    means, deviations = (tuple(np.broadcast_to(value, 3).astype(float).tolist()) for value in (mean, std))
    encoder = Encoder(ModelSpec(os.fspath(model), size, channel_order, means, deviations, flip=flip), Placement(device))

    found = findings.as_table([Finding("given", score=1.0)] * len(paths) if aligned else _detect(paths, device))
    found = found.with_columns(usable=pl.col("status").is_in(findings.USABLE))
    rows, matrices = np.flatnonzero(found["usable"]), findings.transforms(found, crop, size, aligned)
    embedded = embed_files(encoder, [paths[row] for row in rows], [None] * len(rows), matrices[rows])

    features, status = np.zeros((len(paths), encoder.dim), np.float32), found["status"].to_list()
    features[rows] = embedded.embeddings
    for row, (lost, _) in embedded.failures.items():
        status[rows[row]] = lost
    notes, failed = list(encoder.notes), np.flatnonzero(~features.any(axis=1))
    if len(failed):
        notes.append(f"{len(failed)} of {len(paths)} photos failed, such as {paths[failed[0]]}: {status[failed[0]]}.")
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return Embedded(features, np.where(features.any(axis=1), found["score"].to_numpy(), 0), status)


def _detect(paths: list[str], device: str) -> list[Finding]:
    from setfr.faces.mtcnn import Mtcnn

    return locate(Mtcnn(device=device), list(map(Wanted, paths)))
