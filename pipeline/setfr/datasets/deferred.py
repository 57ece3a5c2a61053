"""Polars, imported on first use.

A layout's one file both finds a dataset's files and reads them. Planning a run only finds them, and
should not wait for Polars. So the layouts, and what they import, take `pl` from here.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["pl"]


class _Polars:
    def __getattr__(self, name: str) -> Any:
        return getattr(import_module("polars"), name)


if TYPE_CHECKING:
    import polars as pl
else:
    pl = _Polars()
