"""What has been fitted on one set of training people, so that a new method or λ does not fit it again."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from setfr.atomic import atomic
from setfr.burst.arrays import Floats
from setfr_stages.storage.files import FORMAT_VERSION
from setfr_stages.storage.hashes import digest, recall, remember


@dataclass(frozen=True)
class FittedStore:
    folder: Path

    @classmethod
    def of(cls, work: Path, identity: Any) -> Self:
        """`identity` is all that the fits are made from."""
        return cls(work / f"calibration-{digest([FORMAT_VERSION, identity])}")

    def arrays(self, name: str) -> dict[str, Floats]:
        """Variants get the very same objects, by which pooling knows to share its work."""
        file = self._file(name)
        return _load(file, file.stat().st_mtime_ns)

    def fit_once(self, name: str, fit: Callable[[], dict[str, Floats]]) -> dict[str, Floats]:
        try:
            return self.arrays(name)
        except (FileNotFoundError, SafetensorError):
            fitted = {key: np.asarray(array, order="C") for key, array in fit().items()}
        with atomic(self._file(name)) as partial:
            save_file(fitted, partial)
        return self.arrays(name)

    def decide_once(self, question: Any, decide: Callable[[], Any]) -> Any:
        """The answer as JSON gives it back."""
        file = self.folder / f"choice-{digest(question)}.json"
        if not recall(file):
            remember({"answer": decide()}, file)
        return recall(file)["answer"]

    def _file(self, name: str) -> Path:
        return self.folder / f"{name}.safetensors"


@lru_cache(maxsize=16)
def _load(file: Path, _written: int) -> dict[str, Floats]:
    return load_file(file)
