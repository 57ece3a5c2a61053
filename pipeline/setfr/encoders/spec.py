"""What a model computes (`ModelSpec`) apart from where it runs (`Placement`)."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class ModelSpec:
    """An ONNX file and all else that decides its embeddings. The defaults are ArcFace's.

    The model sees (pixel - mean) / std of 0-255 pixels. `mean` and `std` are listed in the
    model's own `channel_order`. `compile=None` compiles the torch runtime on a GPU, if the work repays it.
    """

    path: str
    size: int = 112
    channel_order: str = "rgb"
    mean: tuple[float, ...] = (127.5, 127.5, 127.5)
    std: tuple[float, ...] = (127.5, 127.5, 127.5)
    output: str | None = None
    flip: bool = False
    runtime: str = "onnxruntime"
    precision: str = "fp32"
    compile: bool | None = None


@dataclass(frozen=True)
class Placement:
    """Where and in what portions a model runs. `provider_options` maps a provider to its options."""

    device: str = "auto"
    batch_size: int | None = None
    providers: tuple[str, ...] = ()
    provider_options: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    faces: int = 0
    """How many this device has to embed, which decides whether compiling pays."""
    threads: int = 1
    """For the checks on the CPU."""
