"""What the aligned crops say that embeddings cannot: whether two are one picture, and whether one shows any detail."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from setfr.burst.arrays import Floats
from setfr.faces.images import Pixels

Crops = Callable[[Sequence[int]], list[Pixels | None]]
"""Gives the crops of these faces, with None for one that cannot be read."""

_SIDE, _MARGIN, _PATCH = 112, 10, 15
_FINE, _COARSE = 1.5, 4.0  # Re-saving changes what is finer, and a change of exposure what is coarser.
_UNTIL = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 1e-5)


def detail(crop: Pixels) -> float:
    """The contrast of the eyes, nose and mouth, which darkness and blur both take away."""
    return float(_band(_grey(crop))[24:100, 24:88].std())


def difference(one: Pixels, other: Pixels) -> float:
    """How unlike two crops are where they differ most, once one is laid on the other, mirrored or not.

    It is 0 for one picture and over 1 for unrelated ones. Compression changes every patch a little, whereas the
    next frame of a video changes the mouth or the eyes.
    """
    fixed, moved = _grey(one), _grey(other)
    mirrored = np.ascontiguousarray(moved[:, ::-1])
    sides = [moved, mirrored] if np.vdot(_band(fixed), _band(mirrored - moved)) > 0 else [moved]
    return min(_difference(fixed[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN], side) for side in sides)


def _difference(fixed: Floats, moved: Floats) -> float:
    halves = fixed[::2, ::2], moved[::2, ::2]  # Laid on each other at half the size, which is four times quicker.
    start, everywhere = np.array([[1, 0, _MARGIN / 2], [0, 1, _MARGIN / 2]], np.float32), np.ones_like(halves[1], "u1")
    try:
        matrix = cv2.findTransformECC(*halves, start, cv2.MOTION_AFFINE, _UNTIL, everywhere, gaussFiltSize=1)[1]
    except cv2.error:  # They have too little in common.
        return np.inf
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    laid = cv2.warpAffine(moved, matrix * [1, 1, 2], fixed.shape, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    a, b = (band / max(band.std(), 1e-6) for band in (_band(fixed), _band(laid.astype(np.float32))))
    return float(cv2.blur((a - b) ** 2 / 2, (_PATCH, _PATCH)).max())


def _grey(crop: Pixels) -> Floats:
    grey = cv2.resize(cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.GaussianBlur(grey.astype(np.float32), (0, 0), _FINE))


def _band(grey: Floats) -> Floats:
    return np.asarray(grey - cv2.GaussianBlur(grey, (0, 0), _COARSE))
