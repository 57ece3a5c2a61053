"""Fit the `auto` method's whitening on training people."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from setfr.burst.arrays import Floats, unit
from setfr.datasets.people import also_in
from setfr.errors import InputError
from setfr.pooling.auto import fit_whitening
from setfr.pooling.signature import TrainedScorer
from setfr_stages.aggregate_quality import partitions, training_side
from setfr_stages.tables import as_matrix, read_arrow, read_table

MOST_TEMPLATES = 1000  # a second moment has settled long before this


def training_whitening(inputs: dict[str, Path], scorer: TrainedScorer | None) -> Floats | None:
    """The whitening of the first training templates, after the scorer's projection; None if there are none.

    People who are also tested are left out. IJB-A's splits, for one, test each other's training people.
    """
    index, extract = training_side(inputs)
    training = read_table(index / "templates.parquet", ["template", "subject", "split"]).filter(split="train")
    test = read_table(inputs["index"] / "templates.parquet", ["subject", "split"]).filter(split="test")
    training = training.filter(~also_in(training["subject"], test["subject"]))
    # One template of every person comes before anyone's second.
    ordered = training.sort("template").with_columns(turn=pl.int_range(pl.len()).over("subject"))
    chosen = ordered.sort("turn", "template")["template"].head(MOST_TEMPLATES).to_numpy()
    if not len(chosen):
        return None
    trained, tested = _dimension(extract), _dimension(inputs["extract"])
    if trained != tested:
        raise InputError(
            f"train.dataset: its embeddings have length {trained}, and the dataset's {tested}. "
            "Embed both with the same encoder."
        )
    return fit_whitening(scorer.project(faces) if scorer else faces for faces in _faces(extract, chosen))


def _dimension(extract: Path) -> int:
    return int(pq.read_schema(partitions(extract)[0]).field("embedding").type.list_size)


def _faces(extract: Path, chosen: np.ndarray) -> Iterator[Floats]:
    """The unit rows of each chosen template. Partitions that hold none are not read."""
    for part in partitions(extract):
        template = read_table(part, ["template"])["template"].to_numpy()
        present = np.intersect1d(chosen, template)
        if len(present):
            embeddings = as_matrix(read_arrow(part, ["embedding"])["embedding"])
            for number in present:
                yield unit(embeddings[template == number].astype(np.float64))
