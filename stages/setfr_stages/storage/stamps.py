"""The record that makes a stage's folder a finished result."""

import shutil
from pathlib import Path
from typing import NamedTuple

from setfr_stages.storage.files import read_json, write_json

_STAMP = "stamp.json"


class Stamp(NamedTuple):
    key: str
    """Of the plan that the result was made from."""
    stores: list[str]
    """The folders under .work/ that it was made from, which `clean` keeps."""
    code: str | None = None
    """The fingerprint of the source that made it. The first release recorded none."""


def read_stamp(folder: Path) -> Stamp | None:
    return Stamp(**read_json(folder / _STAMP)) if (folder / _STAMP).exists() else None


def write_stamp(stamp: Stamp, folder: Path) -> None:
    write_json(stamp._asdict(), folder / _STAMP)


def empty(folder: Path) -> None:
    """The stamp goes first, so that nothing takes what a kill leaves for a result."""
    (folder / _STAMP).unlink(missing_ok=True)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
