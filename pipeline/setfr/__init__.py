"""Set-based face recognition on plain arrays.

Public: `pool`, the `burst` package, and `Sets`, `Options` and `Pooled` for methods of your own.
They load on first use, so that planning a run does not wait for NumPy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from setfr import burst
    from setfr.pooling import Options, Pooled, Sets
    from setfr.pooling.api import pool

__all__ = ["Options", "Pooled", "Sets", "burst", "pool"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'setfr' has no attribute {name!r}")
    if name == "burst":
        return import_module("setfr.burst")
    return getattr(import_module("setfr.pooling.api" if name == "pool" else "setfr.pooling"), name)
