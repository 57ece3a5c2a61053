"""The `encoder` section, and its resolution to a file with a hash."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from setfr.encoders import sources, stand_in
from setfr.errors import InputError
from setfr_stages.settings.base import FilePath, Section

SAMPLE_ENCODER = "sface"
PRECOMPUTED = "precomputed"
_CONVENTIONS = ("crop", "size", "channel_order", "mean", "std", "output")
_MODEL_ONLY = (*_CONVENTIONS, "runtime", "precision", "compile", "repository", "archive", "file")
_PRECOMPUTED_ONLY = ("flip_appended", "model_id")


class EncoderSettings(Section):
    """Which model embeds the faces, and what input it expects. The defaults are ArcFace's."""

    name: str = "default"
    path: FilePath | None = None
    repository: str | None = None
    archive: str | None = None
    file: str | None = None
    crop: Literal["five_point", "grown_box"] = "five_point"
    size: int = Field(112, ge=16, le=1024)
    channel_order: Literal["rgb", "bgr"] = "rgb"
    mean: list[float] = Field([127.5] * 3, min_length=3, max_length=3)
    std: list[Annotated[float, Field(gt=0)]] = Field([127.5] * 3, min_length=3, max_length=3)
    output: str | None = None
    flip: bool | None = None
    runtime: Literal["onnxruntime", "torch"] = "onnxruntime"
    precision: Literal["fp32", "fp16"] | None = None
    compile: bool | None = None
    flip_appended: bool = False
    model_id: str | None = Field(None, min_length=1)

    @field_validator("mean", "std", mode="before")
    @classmethod
    def _one_for_all_channels(cls, value: object) -> object:
        return value if isinstance(value, list | tuple) else [value] * 3

    @model_validator(mode="after")
    def _refuse_what_would_be_ignored(self) -> Self:
        precomputed = self.name == PRECOMPUTED
        for key in _MODEL_ONLY if precomputed else _PRECOMPUTED_ONLY:
            if getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(f"encoder.{key} has no effect with encoder={self.name}: remove it")
        if self.runtime != "torch" and (self.precision == "fp16" or self.compile):
            raise ValueError("encoder.precision=fp16 and encoder.compile need encoder.runtime=torch")
        return self


def resolve_encoder(encoder: EncoderSettings, sample: bool, sha256: Callable[[Path], str]) -> dict[str, Any]:
    """The settings with every choice made, and the file found or downloaded.

    Adds `sha256` of the file, `weight_files` (path to sha256, for weights kept beside the model),
    `hash` (the identity of the embedding space, to which trained weights are tied) and `notice`.
    `crop` becomes `{kind, size}`. Only the `sample` may get a stand-in for its model.
    """
    resolved: dict[str, Any] = encoder.model_dump()
    resolved["flip"] = encoder.flip_appended if encoder.flip is None else encoder.flip
    resolved["precision"] = encoder.precision or ("fp16" if encoder.runtime == "torch" else "fp32")
    resolved["notice"] = None
    if encoder.name == PRECOMPUTED:
        path = _embeddings_file(encoder)
        resolved["sha256"] = sha256(path)
        resolved["weight_files"] = {}
        resolved["hash"] = _digest([encoder.model_id]) if encoder.model_id else resolved["sha256"]
    else:
        found = _sample_file(encoder) if sample else model_file(encoder)
        path = found or stand_in.stand_in_file()
        if found is None:
            resolved |= stand_in.CONVENTIONS
            resolved |= {"name": stand_in.REPOSITORY, "repository": stand_in.REPOSITORY}
            resolved |= {"file": None, "notice": stand_in.NOTICE}
        resolved["sha256"] = sha256(path)
        weights = sources.weight_files(path, resolved["sha256"])
        resolved["weight_files"] = {str(file): sha256(file) for file in weights}
        contents = [resolved["sha256"], *resolved["weight_files"].values()]
        resolved["hash"] = _digest([contents, *(resolved[key] for key in _CONVENTIONS)])
    resolved["path"] = str(path)
    resolved["crop"] = {"kind": resolved["crop"], "size": resolved["size"]}
    return resolved


def model_file(encoder: EncoderSettings) -> Path:
    """The encoder's own ONNX file. A path the user gives is never replaced by a download."""
    if encoder.path:
        return sources.local_file(Path(encoder.path), encoder.name, encoder.file)
    if encoder.repository and encoder.file:
        return sources.hub_file(encoder.repository, encoder.file)
    if encoder.archive and encoder.file:
        return sources.archive_file(encoder.archive, encoder.file)
    raise InputError(
        f"encoder={encoder.name} has no file to download. Set encoder.path to an ONNX file; "
        "setfr.encoders.export.export_onnx makes one from a PyTorch model."
    )


def _sample_file(encoder: EncoderSettings) -> Path | None:
    """As `model_file`, but None if the download of SFace is refused, now or earlier."""
    if encoder.name != SAMPLE_ENCODER or encoder.path or not (encoder.repository and encoder.file):
        return model_file(encoder)
    downloaded = sources.hub_path(encoder.repository, encoder.file).is_file()
    if not downloaded and stand_in.stand_in_path().is_file():
        return None
    try:
        return model_file(encoder)
    except sources.DownloadError:
        return None


def _embeddings_file(encoder: EncoderSettings) -> Path:
    if not encoder.path or not Path(encoder.path).is_file():
        problem = f"{encoder.path} is not a file" if encoder.path else "not set"
        raise InputError(
            f"encoder.path: {problem}. encoder=precomputed reads a .npy, .npz or .parquet file "
            "with one embedding for each row of the dataset."
        )
    return Path(encoder.path)


def _digest(parts: list[Any]) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
