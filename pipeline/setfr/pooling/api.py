"""`setfr.pool` and `setfr.pool_sets`: embeddings in, a unit vector for each template out."""

import math
from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from setfr.burst.arrays import Floats, Ints, as_ids, as_rows, checked_lengths, row_lengths
from setfr.calibration.quality import LengthScale, relative_quality
from setfr.errors import InputError
from setfr.pooling.apply import Templates, pool_media, pool_templates
from setfr.pooling.methods import FUNCTIONS
from setfr.pooling.names import METHODS, split_plugin, unknown_name
from setfr.pooling.plugins import Plugin, one_at_a_time
from setfr.pooling.signature import Method, Options

_CONSTANTS = ("lam", "lam2", "lam4", "k", "beta")


def find_method(method: str | Method) -> Method:
    """The method for a name, a `path/to/file.py:function`, or a function of one template."""
    if callable(method):
        return one_at_a_time(method, getattr(method, "__name__", "The method"))
    if plugin := split_plugin(method):
        return Plugin(*plugin).method({})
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
    rows = as_rows(features, "features")
    if rows.ndim != 2:
        raise InputError(f"features has shape {rows.shape}. Pool one template, shaped (n, d), at a time.")
    checked_lengths(rows, "features")
    options = Options(lam=lam, lam2=lam2, lam4=lam4, k=k, beta=beta)
    vector: Floats = _pool(rows, np.zeros(len(rows), np.intp), method, quality, media, score, per_medium, options)[0]
    if not vector.any():
        raise InputError("features: the weighted faces sum to zero, so they have no direction. Check the embeddings.")
    return vector


def pool_sets(
    features: ArrayLike,
    templates: Iterable[Hashable],
    method: str | Method = "qa_gmp",
    *,
    quality: ArrayLike | Literal["norm"] | None = None,
    media: ArrayLike | None = None,
    score: ArrayLike | None = None,
    per_medium: bool = False,
    **constants: Any,
) -> dict[Any, Floats]:
    """As `pool`, for many templates at once: `templates` has each face's id, and the result each id's vector.

    `quality="norm"` takes it from the lengths of all these faces, as a workspace with no training people does.
    A row of zeros is a face that failed, and is left out. A template that has failed gets a vector of zeros.
    """
    rows, numbers = as_rows(features, "features"), dict[Any, int]()
    template = np.array([numbers.setdefault(name, len(numbers)) for name in as_ids(templates)], np.intp)
    if rows.ndim != 2 or len(rows) != len(template):
        raise InputError(f"features has shape {rows.shape}. Give a row for each of the {len(template)} template ids.")
    if any(name is None or name != name for name in numbers):
        raise InputError("templates has a missing id. Give every face the id of its template.")
    for name in constants.keys() - _CONSTANTS:
        raise InputError(unknown_name(name, "constant", _CONSTANTS) + " Give a plug-in its own with functools.partial.")
    checked_lengths(np.where(rows.any(axis=1, keepdims=True), rows, 1), "features")
    vectors = _pool(rows, template, method, quality, media, score, per_medium, Options(**constants))
    return dict(zip(numbers, vectors, strict=True))


def _pool(
    rows: Floats,
    template: Ints,
    method: str | Method,
    quality: ArrayLike | None,
    media: ArrayLike | None,
    score: ArrayLike | None,
    per_medium: bool,
    options: Options,
) -> Floats:
    """A vector for each number in `template`."""
    function, count = find_method(method), len(rows)
    for name in ("lam", "lam2", "lam4"):
        if not (math.isfinite(value := getattr(options, name)) and value >= 0):
            raise InputError(f"{name} is {value}. Give a number that is 0 or more.")
    if media is None and (per_medium or (method in METHODS and METHODS[str(method)].media)):
        needy = "per_medium" if per_medium else f"The {method} method"
        raise InputError(f"{needy} needs media=, one id per face that names its photo or video.")

    by_length = isinstance(quality, str) and quality == "norm"
    given = (
        _shares(None if by_length else quality, "quality", count),
        _shares(score, "score", count),
        _ids(media, count),
    )
    order = np.argsort(template, kind="stable")
    order = order[np.asarray(rows.any(axis=1))[order]]
    if len(order) == 0:
        raise InputError("features is all zeros, so there is nothing to pool. Check the embeddings.")
    sizes, lengths = np.bincount(template[order], minlength=template.max() + 1), row_lengths(rows[order])
    sets = Templates(sizes[sizes > 0], rows[order], given[0][order], given[1][order], given[2][order])
    if method == "auto" and (quality is None or by_length):
        sets = replace(sets, quality=relative_quality(lengths, sets.score, sets.numbers))
    elif by_length:
        sets = replace(sets, quality=LengthScale(float(lengths.mean()), float(lengths.std())).quality(lengths))
    pooled = (pool_media if per_medium else pool_templates)(sets, function, options).vectors
    vectors = np.zeros((len(sizes), pooled.shape[1]), np.float32)
    vectors[sizes > 0] = pooled
    return vectors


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
