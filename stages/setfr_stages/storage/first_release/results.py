"""The first release's trainings, and the results that they were made from."""

import os
from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import Any

from setfr_stages.storage.files import copy_file
from setfr_stages.storage.first_release import SOURCE
from setfr_stages.storage.hashes import digest
from setfr_stages.storage.places import WORK, stage_folder, variant_folder
from setfr_stages.storage.stamps import STAMP, empty, stamp_record

_TRAININGS = "train"
_LATER_SETTINGS = ("keep", "standardize", "anneal_wfpn")
_TRAINING_INPUTS = {
    "index": "index@eval",
    "detect": "detect@eval",
    "align": "align@eval",
    "extract": "extract@eval",
    "train_index": "index@train",
    "train_extract": "extract@train",
}


def keep_trainings(workspace: Path) -> None:
    """Save its weights and the results that they were trained on, before DVC replaces those."""
    trained, trainings = workspace / stage_folder("train"), workspace / WORK / _TRAININGS
    if (key := _key(trained)) and any(trained.glob("*.safetensors")):
        _keep(trained, trainings / key)
    if trainings.is_dir():
        for name in _TRAINING_INPUTS.values():
            if key := _key(folder := workspace / stage_folder(name)):
                _keep(folder, workspace / variant_folder(name, key))


def trainings(
    work: Path, settings: Mapping[str, Any], kind: str | None, encoder_hash: str
) -> Iterator[tuple[Path, dict[str, Path]]]:
    """Its trainings under these `train` settings, each with the folders that it read.

    A training's name is a hash of the settings and of those folders' keys, so every combination is tried.
    """
    if not (work / _TRAININGS).is_dir():
        return
    its_own = {key: value for key, value in settings.items() if key not in _LATER_SETTINGS}
    plan: dict[str, Any] = {"train": its_own, "learn": kind, "encoder_hash": encoder_hash, "code": SOURCE["train"]}
    plan |= {"separate": settings["dataset"] is not None, "weights_sha256": None, "reads": {}}
    for chosen in product(*(_results(work.parent, name) for name in _TRAINING_INPUTS.values())):
        keys, folders = zip(*chosen, strict=True)
        after = dict(zip(_TRAINING_INPUTS.values(), keys, strict=True))
        training = work / _TRAININGS / digest({**plan, "after": after})
        if training.is_dir():
            yield training, dict(zip(_TRAINING_INPUTS, folders, strict=True))


def _key(folder: Path) -> str | None:
    """Of a result that the first release made."""
    record = stamp_record(folder)
    return None if "files" in record else record.get("key")


def _results(workspace: Path, name: str) -> list[tuple[str, Path]]:
    return [(key, folder) for folder in workspace.glob(str(variant_folder(name, "*"))) if (key := _key(folder))]


def _keep(result: Path, folder: Path) -> None:
    """By links where it can, since embeddings may fill the disk."""
    if _key(folder):
        return
    empty(folder)
    for file in sorted(result.iterdir(), key=lambda file: file.name == STAMP):
        try:
            os.link(file, folder / file.name)
        except OSError:
            copy_file(file, folder / file.name)
