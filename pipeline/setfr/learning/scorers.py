"""Trained pooling in NumPy, so that aggregation never imports torch, and its weights file.

The file is safetensors: the tensors of `blocks.SetEncoder`, and as metadata the format version,
the kind of block, the embedding length and the hash of the encoder.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from setfr.errors import InputError

Floats = NDArray[np.floating[Any]]
Tensors = Mapping[str, Floats]

FORMAT_VERSION = "1"
VARIANCE_FLOOR = 1e-5  # keeps WFPN's standardisation finite for one face or exact duplicates
_LOWEST_QUALITY = 1e-12


def _log_sigmoid(values: Floats) -> Floats:
    return np.asarray(-np.logaddexp(0, -values))


def _log_softmax(scores: Floats) -> Floats:
    shifted = scores - scores.max(-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(-1, keepdims=True)))


def _softmax_mean(scores: Floats, faces: Floats) -> Floats:
    return np.asarray(np.exp(_log_softmax(scores))[..., None, :] @ faces)


def _attention(faces: Floats, tensors: Tensors) -> Floats:
    return _log_sigmoid(faces @ tensors["block.query"])


def _nan(faces: Floats, tensors: Tensors) -> Floats:
    first = _softmax_mean(faces @ tensors["block.query"], faces)
    query = np.tanh(first @ tensors["block.transfer"].T + tensors["block.bias"])
    return _log_softmax((faces @ query.swapaxes(-1, -2))[..., 0])


def _mcn(faces: Floats, tensors: Tensors) -> Floats:
    visual = _log_sigmoid(faces @ tensors["block.visual"])
    for_mean, for_face = tensors["block.content"]
    return visual + _log_sigmoid(_softmax_mean(visual, faces) @ for_mean + faces @ for_face)


def _wfpn(faces: Floats, tensors: Tensors) -> Floats:
    hidden = faces - faces.mean(-2, keepdims=True)
    hidden = hidden / np.sqrt(np.square(hidden).mean(-2, keepdims=True) + VARIANCE_FLOOR)
    for layer in ("block.first", "block.second"):
        hidden = np.maximum(hidden @ tensors[f"{layer}.weight"].T + tensors[f"{layer}.bias"], 0)
    return _log_softmax(hidden @ tensors["block.score.weight"][0])


_LOG_WEIGHTS: dict[str, Callable[[Floats, Tensors], Floats]] = {
    "attention": _attention,
    "nan": _nan,
    "mcn": _mcn,
    "wfpn": _wfpn,
}
_SOFTMAX_KINDS = ("nan", "wfpn")


@dataclass(frozen=True, eq=False)
class Scorer:
    """A trained block, for embeddings of length `dim` from the encoder with `encoder_hash`."""

    kind: str
    dim: int
    encoder_hash: str
    tensors: Tensors

    def project(self, faces: Floats) -> Floats:
        """Unit rows (..., n, dim) in the space the block works in; unchanged without one."""
        if faces.shape[-1] != self.dim:
            raise InputError(
                f"The {self.kind} weights are for embeddings of length {self.dim}, and these have "
                f"length {faces.shape[-1]}. Train on embeddings from the same encoder."
            )
        if "projection" not in self.tensors:
            return faces
        projected = faces @ self.tensors["projection"].T
        lengths = np.linalg.norm(projected, axis=-1, keepdims=True)
        return np.asarray(projected / np.maximum(lengths, 1e-12))

    def weights(self, faces: Floats) -> Floats:
        """The block's pooling weights, (..., n), for rows that `project` returned."""
        return np.exp(_LOG_WEIGHTS[self.kind](faces, self.tensors))

    def quality(self, faces: Floats) -> Floats:
        """The weights as qualities in (0, 1]: softmax weights are divided by the set's largest."""
        weights = self.weights(faces)
        if self.kind in _SOFTMAX_KINDS:
            weights = weights / weights.max(-1, keepdims=True)
        return np.clip(weights, _LOWEST_QUALITY, 1)


def save_scorer(scorer: Scorer, path: Path) -> None:
    """Write the weights file. Equal weights give equal bytes."""
    # One metadata entry: safetensors writes several in an order that varies from run to run.
    header = " ".join([FORMAT_VERSION, scorer.kind, str(scorer.dim), scorer.encoder_hash])
    tensors = {name: np.ascontiguousarray(value) for name, value in scorer.tensors.items()}
    save_file(tensors, path, metadata={"setfr": header})


def load_scorer(path: Path | str, encoder_hash: str | None = None) -> Scorer:
    """Read a weights file. Given `encoder_hash`, refuse weights trained for another encoder."""
    way_out = "Use a weights.safetensors that the train stage wrote."
    try:
        with safe_open(path, framework="numpy") as file:
            header = (file.metadata() or {}).get("setfr", "")
            names = file.keys() if header else []
            tensors = {name: file.get_tensor(name) for name in names}
    except (OSError, SafetensorError, TypeError) as error:
        raise InputError(f"{path}: cannot be read as safetensors ({error}). {way_out}") from error
    if not header:
        raise InputError(f"{path}: holds no pooling weights. {way_out}")
    version, *fields = header.split(" ", 3)
    if version != FORMAT_VERSION:
        raise InputError(
            f"{path}: has format version {version}, and this release reads {FORMAT_VERSION}. "
            "Train again, or use the release that wrote it."
        )
    if not all(np.isfinite(value).all() for value in tensors.values()):
        raise InputError(f"{path}: holds NaN or infinite weights. Train again.")
    try:
        kind, dim, trained_for = fields
        scorer = Scorer(kind, int(dim), trained_for, tensors)
        scorer.weights(scorer.project(np.eye(2, scorer.dim, dtype=np.float32)))
    except (KeyError, ValueError, IndexError) as error:
        raise InputError(f"{path}: its tensors do not fit its header. {way_out}") from error
    if encoder_hash is not None and encoder_hash != trained_for:
        raise InputError(
            f"{path}: was trained for the encoder with hash {trained_for[:12]}, and this one's is "
            f"{encoder_hash[:12]}. Use the same model and preprocessing, or train again. Precomputed "
            "embeddings of one model must be given the same encoder.model_id, in training too."
        )
    return scorer
