"""The settings and notes behind a result, and what of them may be shared."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from setfr.pooling.names import split_plugin
from setfr_stages.job import Job
from setfr_stages.tables import read_json

WITHHELD = "(withheld)"
_SAMPLE = "The sample is the ORL faces, by Olivetti Research Laboratory. Its bursts are simulated."


def settings_rows(settings: dict[str, Any], private: bool = False) -> dict[str, dict[str, str]]:
    """Each section as dotted keys and text. With `private`, paths are withheld."""
    return {name: dict(_flatten(section, private)) for name, section in settings.items() if section}


def method_name(settings: dict[str, Any]) -> str:
    """The pooling method, or just the function of a plug-in."""
    method: str = settings["aggregate"]["method"]
    return method.rpartition(":")[2]


def dataset_name(settings: dict[str, Any], private: bool = False) -> str:
    """A benchmark's name, or the folder that the user's own data is in."""
    name: str = settings["dataset"]["name"]
    if name not in ("folder", "manifest"):
        return name
    return f"a {name} dataset" if private else Path(settings["dataset"]["root"]).name


def encoder_name(encoder: dict[str, Any], private: bool) -> str:
    """A preset's name, or the name of the user's own file."""
    name: str = encoder["name"]
    return Path(encoder["path"]).name if name in ("onnx", "precomputed") and not private else name


def stage_notes(job: Job, stage: str) -> list[str]:
    """What `index` or `aggregate` had to say."""
    return list(read_json(job.inputs[stage] / f"{stage}.json").get("notes", []))


def sample_notes(job: Job) -> list[str]:
    """What goes with every result on the sample, even a shared one."""
    return [_SAMPLE] if job.plan["settings"]["dataset"]["name"] == "sample" else []


def _flatten(section: dict[str, Any], private: bool, prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in section.items():
        name = prefix + _text(key, private)  # Files' hashes are keyed by their paths.
        if isinstance(value, dict):
            yield from _flatten(value, private, f"{name}.")
        elif value is not None:
            yield name, _text(value, private)


def _text(value: Any, private: bool) -> str:
    """A setting as it would be typed. Paths are absolute in a plan, so each holds a separator."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return WITHHELD if private and ("/" in text or "\\" in text or split_plugin(text)) else text
