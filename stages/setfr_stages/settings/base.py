"""What all sections of the settings share."""

import os
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo


def absolute(path: str, info: ValidationInfo) -> str:
    """The path from the `base` folder that the loader gives, with `~` expanded and links kept."""
    base = (info.context or {}).get("base", "")
    return os.path.abspath(os.path.join(base, os.path.expanduser(path)))


FilePath = Annotated[str, Field(min_length=1), AfterValidator(absolute)]


class Section(BaseModel):
    """Refuses unknown keys and numbers that are not finite."""

    model_config = ConfigDict(
        extra="forbid", allow_inf_nan=False, frozen=True, protected_namespaces=(), defer_build=True
    )

    def as_json(self) -> dict[str, Any]:
        """Under the names that users type."""
        return self.model_dump(by_alias=True, mode="json")
