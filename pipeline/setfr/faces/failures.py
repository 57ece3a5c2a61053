"""When too many faces have failed for a result to mean anything."""

from typing import NamedTuple

import polars as pl

from setfr.faces.packed import is_packed


class Losses(NamedTuple):
    """How many photos and videos gave no face, of how many."""

    lost: int
    total: int

    @property
    def share(self) -> float:
        return self.lost / max(self.total, 1)

    def exceed(self, limit: float) -> bool:
        return self.share > limit


def losses(faces: pl.DataFrame) -> Losses:
    """Count over a table of faces with `path`, `frame` and `usable`.

    Each face in a photo or a pack counts. People turn away and leave the picture, so a video counts once, and
    is lost only if no frame is usable.
    """
    packs = [path for path in faces.drop_nulls(["path", "frame"])["path"].unique() if is_packed(path)]
    still = pl.col("frame").is_null() | pl.col("path").is_in(packs).fill_null(False)
    videos = faces.filter(~still).group_by("path").agg(pl.col("usable").any())
    usable = pl.concat([faces.filter(still)["usable"], videos["usable"]])
    return Losses(int((~usable).sum()), len(usable))
