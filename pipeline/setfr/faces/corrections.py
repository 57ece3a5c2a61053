"""The files from which earlier releases took other pixels, so that what they stored from them must be made again."""

import os
from collections.abc import Iterable
from pathlib import Path

from setfr.faces.kinds import VIDEO_SUFFIXES

_MAY_BE_DEEP = (".png", ".tif", ".tiff", ".pgm", ".ppm", ".pnm", ".jp2")


def read_otherwise(root: Path, paths: Iterable[str]) -> list[str]:
    """Those of `paths` under `root` that are there, and are 16-bit pictures or videos with a mirror flag."""
    from setfr.faces.images import has_deep_samples
    from setfr.faces.video import is_mirrored

    tests = dict.fromkeys(_MAY_BE_DEEP, has_deep_samples) | dict.fromkeys(VIDEO_SUFFIXES, is_mirrored)
    return [path for path in set(paths) if (test := tests.get(os.path.splitext(path)[1].lower())) and test(root / path)]
