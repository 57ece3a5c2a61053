"""`key=value` overrides from the command line."""

import copy
import os
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from setfr.errors import InputError
from setfr_stages.settings.load import DEFAULT, setting_names, unknown_key, validate, validate_typed
from setfr_stages.settings.sections import Settings

_CHOSEN_BY_NAME = ("dataset", "encoder", "train.dataset")
_OPTIONS = "aggregate.options"
_FREE_FORM = ("compute.provider_options.", f"{_OPTIONS}.")


def apply_overrides(
    params: dict[str, Any], overrides: list[str], workspace: Path, typed_in: Path | None = None
) -> tuple[dict[str, Any], dict[str, Any]]:
    """A copy of `params` with the overrides applied, and the values that they came to.

    Values are validated and take their setting's type, and typed paths start at the current folder, or at
    `typed_in`. Those inside the workspace are saved relative to it.
    `encoder=X` replaces that whole section before any dotted key applies, whatever the order.
    Another pooling method drops the last one's options.
    """
    typed = _parse(overrides)
    changed = copy.deepcopy(params)
    for key in sorted(typed, key=lambda key: key not in _CHOSEN_BY_NAME):
        replaces_section = key in _CHOSEN_BY_NAME and typed[key] is not None
        _assign(changed, key, {"name": typed[key]} if replaces_section else typed[key])
    options = [key for key in typed if key.startswith(_OPTIONS)]

    def take(keys: list[str], settings: Settings) -> None:
        checked = settings.as_json(workspace)
        for key in keys:
            typed[key] = _look_up(checked, key)
            _assign(changed, key, typed[key])

    plain = [key for key in typed if key not in (*_CHOSEN_BY_NAME, *options) and not key.endswith(".name")]
    # `default` is saved as it is. What it comes to now would follow the user from the sample to their own data.
    plain = [key for key in plain if not (key.startswith("aggregate.") and typed[key] == DEFAULT)]
    take(plain, validate_typed(changed, workspace, typed_in or Path.cwd()))
    if "aggregate.method" in typed and not _same_method(params, typed["aggregate.method"], workspace):
        changed["aggregate"].pop("options", None)
        for key in options:
            _assign(changed, key, typed[key])
    if options:  # Only now is it known where the plug-in's file is.
        take(options, validate(changed, workspace))
    return changed, typed


def _same_method(params: dict[str, Any], method: str, workspace: Path) -> bool:
    section = params.get("aggregate")
    earlier = section.get("method") if isinstance(section, dict) else None
    return os.path.abspath(workspace / os.path.expanduser(str(earlier))) == os.path.abspath(workspace / method)


def _parse(overrides: list[str]) -> dict[str, Any]:
    names = setting_names()
    typed: dict[str, Any] = {}
    for override in overrides:
        key, equals, text = (part.strip() for part in override.partition("="))
        if not equals or not text:
            raise InputError(f"{override!r} is not of the form key=value, as in aggregate.lambda=0.5.")
        if key not in names and not key.startswith(_FREE_FORM):
            raise InputError(unknown_key(key))
        inside = [name for name in names if name.startswith(f"{key}.")]
        if inside and key not in _CHOSEN_BY_NAME:
            raise InputError(f"{key} is a section. Set one of its keys: {', '.join(inside)}.")
        if key in typed:
            raise InputError(f"{key} is given twice. Keep one; `setfr-pipe sweep` tries several values.")
        typed[key] = _value(key, text)
    return typed


def _value(key: str, text: str) -> Any:
    """Text stays text until its setting gives it a type, so a folder called 007 keeps its name."""
    if text == "null":
        return None
    if text[0] + text[-1] not in ("[]", "{}"):
        return text
    try:
        return YAML(typ="safe").load(text)
    except YAMLError:
        raise InputError(f"{key}: cannot read {text!r} as a list, which is written [a, b].") from None


def _assign(params: dict[str, Any], key: str, value: Any) -> None:
    *sections, leaf = key.split(".")
    for name in sections:
        held = params.get(name)
        if not isinstance(held, dict):
            params[name] = {} if held is None else {"name": held}
        params = params[name]
    section = params.get(leaf)
    if key in _CHOSEN_BY_NAME and isinstance(section, dict) and value is not None:
        for old in set(section) - {"name"}:  # emptied in place, which keeps the comments
            del section[old]
        section.update(value)
    else:
        params[leaf] = value


def _look_up(settings: Any, key: str) -> Any:
    for name in key.split("."):
        settings = settings.get(name)
    return settings
