"""A face's quality, from the sources that need no network."""

from typing import NamedTuple

import numpy as np
import polars as pl

from setfr.burst.arrays import Floats

CONSTANT_SPREAD = 1e-3  # of the mean; normalised rows stored in half precision vary by less


class LengthScale(NamedTuple):
    """The mean and deviation of embeddings' lengths."""

    mean: float
    deviation: float

    @property
    def varies(self) -> bool:
        """Whether such lengths say anything about quality."""
        return self.deviation > CONSTANT_SPREAD * self.mean

    def quality(self, lengths: Floats) -> Floats:
        """clip(z/6 + 0.5, 0.02, 1) of the lengths' standard score z; 1 if lengths are constant."""
        if not self.varies:
            return np.ones(lengths.shape)
        return np.clip((lengths.astype(np.float64) - self.mean) / self.deviation / 6 + 0.5, 0.02, 1)


def length_scale(faces: pl.DataFrame, training: pl.DataFrame) -> LengthScale:
    """The scale of `norm` over the faces of the `training` templates, or over all if those have none."""
    chosen = faces.join(training, on="template", how="semi")
    lengths = np.sort((chosen if len(chosen) else faces)["norm"].to_numpy()).astype(np.float64)  # any partitioning
    return LengthScale(float(lengths.mean()), float(lengths.std()))


def detector_scores(faces: pl.DataFrame) -> Floats:
    return np.clip(faces["score"].to_numpy().astype(np.float64), 0, 1)


def face_quality(source: str, faces: pl.DataFrame, scale: LengthScale, given: pl.DataFrame | None) -> Floats:
    """q for each of `faces`. `given` holds the `column` source's, by `row` and `face`.

    A learned source gives `norm` here; its network replaces that.
    """
    if given is not None:
        scored = faces.select("row", "face").join(given, on=["row", "face"], how="left", maintain_order="left")
        return scored["quality"].to_numpy().astype(np.float64)
    if source == "none":
        return np.ones(len(faces))
    return detector_scores(faces) if source == "detector" else scale.quality(faces["norm"].to_numpy())
