"""Learned pooling. `WFPN` and `TemplateModel` are torch modules, imported on first use."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from setfr.learning.blocks import WFPN, TemplateModel

__all__ = ["WFPN", "TemplateModel"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from setfr.learning import blocks

    return getattr(blocks, name)
