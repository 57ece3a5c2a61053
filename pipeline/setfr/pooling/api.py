"""`setfr.pool`: one template in, one unit vector out."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from setfr.burst.arrays import Floats, Ints, as_rows, checked_lengths
from setfr.calibration.quality import relative_quality
from setfr.errors import InputError
from setfr.pooling.apply import Templates, pool_media, pool_templates
from setfr.pooling.methods import FUNCTIONS
from setfr.pooling.names import METHODS, split_plugin, unknown_name
from setfr.pooling.plugins import load_plugin, one_at_a_time
from setfr.pooling.signature import Method, Options


def find_method(method: str | Method) -> Method:
    """The method for a name, a `path/to/file.py:function`, or a function of one template."""
    if callable(method):
        return one_at_a_time(method, getattr(method, "__name__", "The method"))
    if plugin := split_plugin(method):
        return load_plugin(*plugin)
    if method not in METHODS:
        raise InputError(unknown_name(method, "pooling method", METHODS))
    return FUNCTIONS[method]


def pool(
    features: ArrayLike,
    method: str | Method = "qa_gmp",
    *,
    quality: ArrayLike | None = None,
    media: ArrayLike | None = None,
    score: ArrayLike | None = None,
    per_medium: bool = False,
    lam: float = Options.lam,
    lam2: float = Options.lam2,
    lam4: float = Options.lam4,
    k: int = Options.k,
    beta: float = Options.beta,
) -> Floats:
    """Pool one template's embeddings, `(n, d)` and of any length, into a float32 unit vector `(d,)`.

    `quality` and the detector's `score` are n numbers in [0, 1], all 1 if not given, though `auto` then
    takes a quality from the lengths. `media` is n ids, which `media`, `insightface` and `per_medium`
    need. The constants are those of `Options`.
    Raises `InputError` on bad input, and if the weighted faces sum to zero.
    """
    function = find_method(method)
    rows = as_rows(features, "features")
    if rows.ndim != 2:
        raise InputError(f"features has shape {rows.shape}. Pool one template, shaped (n, d), at a time.")
    lengths = checked_lengths(rows, "features")
    for name, value in (("lam", lam), ("lam2", lam2), ("lam4", lam4)):
        if not (math.isfinite(value) and value >= 0):
            raise InputError(f"{name} is {value}. Give a number that is 0 or more.")
    if media is None and (per_medium or (method in METHODS and METHODS[str(method)].media)):
        needy = "per_medium" if per_medium else f"The {method} method"
        raise InputError(f"{needy} needs media=, one id per face that names its photo or video.")

    count = len(rows)
    template = Templates(
        np.array([count]), rows, _shares(quality, "quality", count), _shares(score, "score", count), _ids(media, count)
    )
    if method == "auto" and quality is None:
        template = replace(template, quality=relative_quality(lengths, template.score, template.numbers))
    options = Options(lam=lam, lam2=lam2, lam4=lam4, k=k, beta=beta)
    vector: Floats = (pool_media if per_medium else pool_templates)(template, function, options).vectors[0]
    if not vector.any():
        raise InputError("features: the weighted faces sum to zero, so they have no direction. Check the embeddings.")
    return vector


def _shares(values: ArrayLike | None, name: str, count: int) -> Floats:
    try:
        shares = np.ones(count) if values is None else np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not an array of numbers. Give one number per face.") from error
    if shares.shape != (count,):
        raise InputError(f"{name} has shape {shares.shape}. Give one number for each of the {count} faces.")
    outside = np.flatnonzero(~((shares >= 0) & (shares <= 1)))
    if len(outside):
        raise InputError(f"{name}[{outside[0]}] is {shares[outside[0]]}. Scale the values to between 0 and 1.")
    return shares


def _ids(media: ArrayLike | None, count: int) -> Ints:
    ids = np.arange(count) if media is None else np.asarray(media)
    if ids.shape != (count,):
        raise InputError(f"media has shape {ids.shape}. Give one id for each of the {count} faces.")
    missing = [row for row, value in enumerate(ids.tolist()) if value is None or value != value]
    if missing:
        raise InputError(f"media[{missing[0]}] is missing. Give a face with no medium an id of its own.")
    return np.unique(ids.astype(str), return_inverse=True)[1]
