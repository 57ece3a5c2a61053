"""The `dataset` section, which also serves as `train.dataset`."""

from typing import Literal, Self

from pydantic import Field, model_validator

from setfr_stages.settings.base import FilePath, Section


class DatasetSettings(Section):
    """Where the faces are, and how they are laid out."""

    name: Literal["sample", "folder", "manifest", "lfw", "ytf", "ijba", "ijbb", "ijbc"] = "sample"
    root: FilePath | None = None
    manifest: FilePath | None = None
    pairs: FilePath | None = None
    aligned: bool = False
    fps: float = Field(default=5.0, gt=0)

    @model_validator(mode="after")
    def _fits_the_layout(self) -> Self:
        if self.root is None and self.name != "sample":
            raise ValueError(f"the {self.name} dataset needs a root. Set it to the data's folder")
        if self.manifest is not None and self.name != "manifest":
            raise ValueError(f"the {self.name} dataset reads no manifest. Use dataset=manifest")
        if self.pairs is not None and self.name.startswith("ijb"):
            raise ValueError(f"the {self.name} dataset has its own pair list. Leave pairs unset")
        return self
