"""When too many faces have failed for a result to mean anything."""

from typing import NamedTuple

import polars as pl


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

    Each face in a photo counts. People turn away and leave the picture, so a video counts once, and
    is lost only if no frame is usable.
    """
    videos = faces.drop_nulls("frame").group_by("path").agg(pl.col("usable").any())
    usable = pl.concat([faces.filter(pl.col("frame").is_null())["usable"], videos["usable"]])
    return Losses(int((~usable).sum()), len(usable))
