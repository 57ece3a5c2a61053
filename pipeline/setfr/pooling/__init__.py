"""Pooling methods. Each is a function `(sets: Sets, options: Options) -> Pooled`."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from setfr.pooling.signature import Options, Pooled, Sets

__all__ = ["Options", "Pooled", "Sets"]


def __getattr__(name: str) -> Any:
    """Import NumPy on first use, so that `setfr.pooling.names` stays quick to import."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from setfr.pooling import signature

    return getattr(signature, name)
