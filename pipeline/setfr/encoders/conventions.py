"""Try an encoder under other input conventions: a wrong one raises no error, it only costs accuracy."""

import copy
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from setfr.encoders.encoder import embed_plainly
from setfr.encoders.onnx_runtime import OnnxRunner
from setfr.encoders.runner import Crops, Embeddings
from setfr.encoders.spec import ModelSpec

# Mean and deviation in R, G, B order: -1 to 1, raw, 0 to 1, and VGGFace2's mean taken off.
SCALINGS = (
    ((127.5, 127.5, 127.5), (127.5, 127.5, 127.5)),
    ((0.0, 0.0, 0.0), (1.0, 1.0, 1.0)),
    ((0.0, 0.0, 0.0), (255.0, 255.0, 255.0)),
    ((131.0912, 103.8827, 91.4953), (1.0, 1.0, 1.0)),
)
# "Clearly better" is useful in itself, and ahead by a small share beyond the noise or by a large one.
SMALL_GAIN = 0.04
LARGE_GAIN = 0.5
MIN_STANDARD_ERRORS = 2.0
MIN_SEPARATION = 1.0
MIN_PEOPLE = 4


class Verdict(NamedTuple):
    """The separation (d′) under the conventions in use and the best other, and a warning if that is clearly better."""

    separation: float
    rival: float
    warning: str | None


def other_scalings(spec: ModelSpec) -> list[ModelSpec]:
    """`spec` under each common scaling that is not about the same as its own."""
    step = -1 if spec.channel_order == "bgr" else 1
    others = [replace(spec, mean=mean[::step], std=std) for mean, std in SCALINGS]
    return [o for o in others if not np.allclose([o.mean, o.std], [spec.mean, spec.std], rtol=0.02)]


def other_order(spec: ModelSpec) -> list[ModelSpec]:
    """`spec` with red and blue exchanged. Only colour faces can tell the two apart."""
    return [replace(spec, channel_order="bgr" if spec.channel_order == "rgb" else "rgb")]


def judge(
    runner: OnnxRunner, others: Sequence[ModelSpec], crops: Crops, people: NDArray[Any], threads: int = 1
) -> Verdict:
    """Compare the runner's conventions with `others` on `crops` (n, size, size, 3) of `people` (n,).

    There must be `MIN_PEOPLE` people with two faces or more. The error of a gain is a paired
    jackknife over people.
    """

    def separations(spec: ModelSpec) -> NDArray[np.float64]:
        variant = copy.copy(runner)  # The session is shared.
        variant.spec = spec
        embeddings = embed_plainly(variant, crops)
        subsets = [np.ones(len(people), bool), *(people != person for person in np.unique(people))]
        return np.array([separation(embeddings[kept], people[kept]) for kept in subsets])

    with ThreadPoolExecutor(threads) as pool:
        own, *rest = pool.map(separations, [runner.spec, *others])
    for spec, other in sorted(zip(others, rest, strict=True), key=lambda pair: -pair[1][0]):
        gain, *without_one = other - own
        error = np.std(without_one) * np.sqrt(len(without_one) - 1)
        needed = np.clip(MIN_STANDARD_ERRORS * error, SMALL_GAIN * abs(own[0]), LARGE_GAIN * abs(own[0]))
        if other[0] >= MIN_SEPARATION and gain > needed:
            warning = (
                f"The encoder separates {len(without_one)} people clearly better with {_overrides(runner.spec, spec)} "
                f"(d′ {other[0]:.1f}, against {own[0]:.1f} as set). Check what input the model expects."
            )
            return Verdict(float(own[0]), float(other[0]), warning)
    return Verdict(float(own[0]), float(max(other[0] for other in rest)), None)


def separation(embeddings: Embeddings, people: NDArray[Any]) -> float:
    """d′: mean genuine less mean impostor cosine, over their root-mean-square deviation. 0 if undefined."""
    first, second = np.triu_indices(len(people), 1)
    same = people[first] == people[second]
    with np.errstate(all="ignore"):
        unit = embeddings / np.linalg.norm(embeddings.astype(np.float64), axis=1, keepdims=True)
        scores = (unit @ unit.T)[first, second]
        genuine, impostor = scores[same], scores[~same]
        value = (genuine.mean() - impostor.mean()) / np.sqrt((genuine.var() + impostor.var()) / 2)
    return float(value) if np.isfinite(value) else 0.0


def _overrides(own: ModelSpec, other: ModelSpec) -> str:
    if own.channel_order != other.channel_order:
        return f"encoder.channel_order={other.channel_order}"

    def typed(key: str, values: Sequence[float]) -> str:
        if len(set(values)) == 1:
            return f"encoder.{key}={values[0]:g}"
        return f'"encoder.{key}={list(values)}"'

    return f"{typed('mean', other.mean)} {typed('std', other.std)}"
