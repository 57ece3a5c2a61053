"""What all sections of the settings share. In memory every path is absolute."""

import os
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PlainSerializer, SerializationInfo, ValidationInfo

from setfr_stages.storage.places import found_path, stored_path


def absolute(path: str, info: ValidationInfo) -> str:
    """The path from the `base` folder that the loader gives, with `~` expanded and links kept.

    A path that was typed by way of a link to the workspace is taken from the workspace itself.
    """
    context = info.context or {}
    whole = Path(os.path.abspath(found_path(os.path.expanduser(path), Path(context.get("base", "")))))
    if (workspace := context.get("typed_in")) and not whole.is_relative_to(workspace):
        for folder in (whole, *whole.parents):
            if os.path.realpath(folder) == os.path.realpath(workspace):
                return str(workspace / whole.relative_to(folder))
    return str(whole)


def as_stored(path: str, info: SerializationInfo) -> str:
    return stored_path(path, (info.context or {}).get("workspace"))


FilePath = Annotated[str, Field(min_length=1), AfterValidator(absolute), PlainSerializer(as_stored, return_type=str)]


class Section(BaseModel):
    """Refuses unknown keys and numbers that are not finite."""

    model_config = ConfigDict(
        extra="forbid", allow_inf_nan=False, frozen=True, protected_namespaces=(), defer_build=True
    )

    def as_json(self, workspace: Path | None = None) -> dict[str, Any]:
        """Under the names that users type. Paths inside a `workspace` start there."""
        return self.model_dump(by_alias=True, mode="json", context={"workspace": workspace})
