"""What the tasks of the aggregate stage are told about one way of pooling."""

from dataclasses import dataclass
from pathlib import Path

from setfr_stages.settings.aggregate import AggregateSettings


@dataclass(frozen=True)
class Variant:
    """Small enough to send to a cluster's workers: anything large is named by its path."""

    settings: AggregateSettings
    folder: Path  # holds the finished pieces
    bursts: Path  # holds burst degrees and groups, which are kept
    norm_mean: float
    norm_std: float
    weights: Path | None  # of the trained network
    scores: Path | None  # `column` quality by dataset row and face
    whitening: Path | None

    def pieces(self, part: Path) -> tuple[Path, Path]:
        """A partition's tables of templates and of faces. The first is written last, and marks it done."""
        return self.folder / f"{part.stem}.templates.parquet", self.folder / f"{part.stem}.faces.parquet"

    def bursts_of(self, part: Path) -> Path:
        """A partition's table of bursts, which no setting but k and β changes."""
        return self.bursts / f"{part.stem}.parquet"
