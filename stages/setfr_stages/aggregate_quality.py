"""The quality sources of the aggregate stage that need no network."""

from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from setfr.burst.arrays import Floats
from setfr.pooling.quality import lengths_vary, norm_quality
from setfr_stages.aggregate_variant import Variant
from setfr_stages.tables import read_table


def partitions(extract: Path) -> list[Path]:
    """The files of embeddings in an extract stage's folder."""
    return sorted(extract.glob("part-*.parquet"))


def training_side(inputs: dict[str, Path]) -> tuple[Path, Path]:
    """The index and extract folders that hold the training faces: a separate dataset's, if there is one."""
    if "train_extract" in inputs and any(
        pq.read_metadata(part).num_rows for part in partitions(inputs["train_extract"])
    ):
        return inputs["train_index"], inputs["train_extract"]
    return inputs["index"], inputs["extract"]


def length_statistics(inputs: dict[str, Path]) -> tuple[float, float]:
    """Mean and deviation of the embeddings' lengths over the training faces, or all if there are none."""
    index, extract = training_side(inputs)
    faces = pl.concat(read_table(part, ["template", "norm"]) for part in partitions(extract))
    training = read_table(index / "templates.parquet", ["template", "split"]).filter(split="train")
    chosen = faces.join(training, on="template", how="semi")
    lengths = np.sort((chosen if len(chosen) else faces)["norm"].to_numpy()).astype(np.float64)  # any partitioning
    return float(lengths.mean()), float(lengths.std())


def face_quality(faces: pl.DataFrame, variant: Variant) -> Floats:
    """q for each row of a partition. A learned source gives `norm` here; its network replaces that."""
    if variant.scores:
        keys = ["row", "face"]
        scored = faces.select(keys).join(read_table(variant.scores), on=keys, how="left", maintain_order="left")
        return scored["quality"].to_numpy().astype(np.float64)
    if variant.settings.quality == "none":
        return np.ones(len(faces))
    if variant.settings.quality == "detector":
        return np.clip(faces["score"].to_numpy().astype(np.float64), 0, 1)
    return norm_quality(faces["norm"].to_numpy(), variant.norm_mean, variant.norm_std)


def quality_notes(variant: Variant) -> list[str]:
    """What the user should know about a quality source that does not do what they may expect."""
    settings, notes = variant.settings, []
    if settings.reads_quality and settings.quality == "norm" and not lengths_vary(variant.norm_mean, variant.norm_std):
        notes.append(
            "The embeddings all have the same length, so aggregate.quality=norm gives every face quality 1. "
            "Supply unnormalised embeddings, or choose another quality source."
        )
    if settings.quality_file and settings.quality != "column":
        notes.append(f"aggregate.quality_file is not read, since aggregate.quality is {settings.quality}, not column.")
    return notes
