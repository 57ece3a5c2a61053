"""A researcher's own method, loaded from `path/to/file.py:function`."""

import hashlib
import sys
import threading
import traceback
from pathlib import Path
from types import ModuleType

import numpy as np

from setfr.burst.arrays import row_lengths
from setfr.errors import InputError
from setfr.pooling.names import unknown_name
from setfr.pooling.signature import Method, Options, Pooled, Sets

_LOADING = threading.RLock()


def load_plugin(path: str, name: str) -> Method:
    """The function `name` of the file at `path`, made to serve stacks of templates."""
    module = _module(path)
    function = getattr(module, name, None)
    if not callable(function):
        defined = [
            key
            for key, value in vars(module).items()
            if callable(value) and getattr(value, "__module__", None) == module.__name__
        ]
        cause = unknown_name(name, "function of this file", defined) if defined else f"define {name}(sets, options)."
        raise InputError(f"{path}: {cause}")
    return one_at_a_time(function, f"{path}:{name}", path)


def one_at_a_time(function: Method, label: str, path: str | None = None) -> Method:
    """A method for `(b, n, d)` stacks from one that takes a single `(n, d)` template.

    Each result is checked. With `path`, the function's exceptions are reported by line of that file.
    """

    def stacked(sets: Sets, options: Options) -> Pooled:
        results = []
        for arrays in zip(sets.faces, sets.lengths, sets.quality, sets.score, sets.media, strict=True):
            template = Sets(*(array.copy() for array in arrays))
            try:
                result = function(template, options)
            except Exception as error:
                if path is None:
                    raise
                raise _failure(path, error, f" on a template of size {len(arrays[0])}") from error
            results.append(_checked(result, arrays[0].shape, label))
        vectors, weights, groups = zip(*results, strict=True)
        if all(each is None for each in groups):
            return Pooled(np.stack(vectors), np.stack(weights))
        one_group = np.zeros(sets.faces.shape[1], np.int32)
        labels = [one_group if each is None else each for each in groups]
        return Pooled(np.stack(vectors), np.stack(weights), np.stack(labels))

    return stacked


def _module(path: str) -> ModuleType:
    """Run the file once for each content it has had. Bytecode caches can miss a quick edit."""
    try:
        source = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot read the plug-in ({error.strerror}). Check the path.") from error
    name = "setfr_plugin_" + hashlib.sha256(path.encode() + source).hexdigest()[:16]
    with _LOADING:
        if name not in sys.modules:
            module = sys.modules[name] = ModuleType(name)
            module.__file__ = path
            try:
                exec(compile(source, path, "exec"), vars(module))
            except Exception as error:
                del sys.modules[name]
                raise _failure(path, error, " while loading") from error
        return sys.modules[name]


def _failure(path: str, error: Exception, when: str) -> InputError:
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
    place = f"{path}, line {lines[-1]}" if lines else path
    return InputError(
        f"{place}: the plug-in failed{when} with {type(error).__name__}: {error}. "
        "It is called as function(sets, options) and returns Pooled(vector, weights)."
    )


def _checked(result: object, shape: tuple[int, ...], label: str) -> Pooled:
    count, dim = shape
    if not isinstance(result, Pooled):
        raise InputError(f"{label} returned {type(result).__name__}. Return setfr.Pooled(vector, weights).")

    def array(value: object, name: str, size: int, kinds: str, what: str) -> np.ndarray:
        values = np.asarray(value)
        if values.shape != (size,) or values.dtype.kind not in kinds:
            raise InputError(
                f"{label} returned {name} of shape {values.shape} and type {values.dtype} for a template "
                f"of shape {shape}. Return {size} {what}."
            )
        if not np.isfinite(values).all():
            raise InputError(
                f"{label} returned NaN or infinity in {name} for a template of size {count}. "
                "Check for a division by zero: a template can be one face, or copies of one."
            )
        return values

    vector = array(result.vector, "vector", dim, "biuf", "numbers").astype(np.float64)
    weights = array(result.weights, "weights", count, "biuf", "numbers").astype(np.float64)
    groups = None if result.groups is None else array(result.groups, "groups", count, "biu", "whole numbers")
    if not np.isfinite(row_lengths(vector)):
        raise InputError(f"{label} returned a vector too long to normalise. Scale its weights down.")
    return Pooled(vector, weights, groups)
