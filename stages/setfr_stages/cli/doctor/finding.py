"""The outcome of one check."""

from collections.abc import Iterator
from typing import Literal, NamedTuple


class Finding(NamedTuple):
    """Only `FAIL` stops a run. The text of a warning or failure ends with the fix."""

    level: Literal["ok", "warn", "FAIL"]
    text: str


Findings = Iterator[Finding]
