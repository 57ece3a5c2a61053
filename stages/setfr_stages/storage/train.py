"""What `train` stores: weights, their loss curve and a summary."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from json import JSONDecodeError
from pathlib import Path
from typing import Any, Self

import polars as pl
from safetensors import SafetensorError, safe_open

from setfr_stages.storage.files import copy_file, read_json, write_json
from setfr_stages.storage.hashes import digest
from setfr_stages.storage.places import LOSS
from setfr_stages.storage.tables import write_csv

_WEIGHTS, _ABOUT = "weights.safetensors", "train.json"
_CURVE = {"step": pl.Int64, "loss": pl.Float64, "validation_loss": pl.Float64}


@dataclass(frozen=True)
class TrainFolder:
    """The stage's result, or a training that is kept under .work/."""

    path: Path

    @classmethod
    def kept(cls, work: Path, identity: Any) -> Self:
        """The training that `identity`, all that decides its weights, stands for."""
        return cls(work / f"train-{digest(identity)}")

    @property
    def weights(self) -> Path:
        return self.path / _WEIGHTS

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoint.safetensors"

    @property
    def finished(self) -> bool:
        return (self.path / _ABOUT).exists()

    @property
    def begun(self) -> bool:
        return self.finished or self.checkpoint.exists()

    def discard_if_damaged(self) -> None:
        """A training with a file that is cut off starts again."""
        try:
            if self.finished:
                self.summary()
            if self.begun:
                with safe_open(self.weights if self.finished else self.checkpoint, framework="numpy"):
                    pass
        except (JSONDecodeError, SafetensorError, FileNotFoundError):
            shutil.rmtree(self.path)

    def summary(self) -> dict[str, Any]:
        """`learned` is the kind of block, or None."""
        return read_json(self.path / _ABOUT)

    def finish(self, summary: Mapping[str, Any], curve: Sequence[tuple[int, float, float | None]] = ()) -> None:
        """Call this once any weights are written."""
        write_csv(pl.DataFrame(curve, schema=_CURVE, orient="row"), self.path / LOSS)
        write_json(dict(summary), self.path / _ABOUT)
        self.checkpoint.unlink(missing_ok=True)

    def copy_from(self, other: "TrainFolder") -> None:
        """Take over a finished training, or else its checkpoint."""
        for name in (_WEIGHTS, LOSS, _ABOUT) if other.finished else (other.checkpoint.name,):
            copy_file(other.path / name, self.path / name)
