"""Finding the work that release f41abe7 stored, which it named after hashes of its own source.

Its recipes are version 1 of ours.
"""

import os
import shutil
from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import Any

from setfr_stages.storage.hashes import digest
from setfr_stages.storage.places import WORK, stage_folder, variant_folder
from setfr_stages.storage.stamps import read_stamp

_SOURCE = {"detect": "5f9db26adc510ee84306", "extract": "bfba1f1046cf9995ab2e", "train": "5fd5d036bd29a778615b"}
_TRAININGS = "train"
_TRAINING_INPUTS = {
    "index": "index@eval",
    "detect": "detect@eval",
    "align": "align@eval",
    "extract": "extract@eval",
    "train_index": "index@train",
    "train_extract": "extract@train",
}


def recipe(stage: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """What names the store of `detect` or `extract`."""
    return {**settings, "code": _SOURCE[stage]}


def keep_training_inputs(workspace: Path) -> None:
    """Save the results that its weights were trained on before DVC replaces them, to be compared with ours."""
    if not (workspace / WORK / _TRAININGS).is_dir():
        return
    for name in _TRAINING_INPUTS.values():
        folder = workspace / stage_folder(name)
        stamp = read_stamp(folder)
        if stamp and stamp.code is None and not read_stamp(kept := workspace / variant_folder(name, stamp.key)):
            shutil.rmtree(kept, ignore_errors=True)
            kept.mkdir(parents=True)
            for file in sorted(folder.iterdir(), key=lambda file: file.stem == "stamp"):
                _link_or_copy(file, kept / file.name)


def trainings(
    work: Path, settings: Mapping[str, Any], kind: str | None, encoder_hash: str
) -> Iterator[tuple[Path, dict[str, Path]]]:
    """Its trainings under these `train` settings, each with the folders that it read.

    A training's name is a hash of the settings and of those folders' keys, so every combination is tried.
    """
    if not (work / _TRAININGS).is_dir():
        return
    plan: dict[str, Any] = {"train": settings, "learn": kind, "encoder_hash": encoder_hash, "code": _SOURCE["train"]}
    plan |= {"separate": settings["dataset"] is not None, "weights_sha256": None, "reads": {}}
    for chosen in product(*(_results(work.parent, name) for name in _TRAINING_INPUTS.values())):
        keys, folders = zip(*chosen, strict=True)
        after = dict(zip(_TRAINING_INPUTS.values(), keys, strict=True))
        training = work / _TRAININGS / digest({**plan, "after": after})
        if training.is_dir():
            yield training, dict(zip(_TRAINING_INPUTS, folders, strict=True))


def _results(workspace: Path, name: str) -> list[tuple[str, Path]]:
    stamps = {folder: read_stamp(folder) for folder in workspace.glob(str(variant_folder(name, "*")))}
    return [(stamp.key, folder) for folder, stamp in stamps.items() if stamp and stamp.code is None]


def _link_or_copy(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)
