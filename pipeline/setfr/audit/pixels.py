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
_UNTIL = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-4)
_WHITE = 250


def detail(crop: Pixels) -> float:
    """The contrast of the eyes, nose and mouth, which darkness and blur both take away."""
    return float(_band(_grey(crop))[24:100, 24:88].std())


def difference(one: Pixels, other: Pixels) -> float:
    """How unlike two crops are where they differ most, once one is laid on the other, mirrored or not.

    It is 0 for one picture and over 1 for unrelated ones. Compression changes every patch a little, whereas the
    next frame of a video changes the mouth or the eyes.
    """
    one, other = _sized(one), _sized(other)
    fixed, moved = _grey(one), _grey(other)
    if np.vdot(_band(fixed), _band(moved)[:, ::-1] - _band(moved)) > 0:
        return min(_difference(one, other), _difference(one, np.ascontiguousarray(other[:, ::-1])))
    return _difference(one, other)


def _difference(one: Pixels, other: Pixels) -> float:
    inner = one[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
    fixed, moved = _grey(one)[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN], _grey(other)
    start = np.array([[1, 0, _MARGIN / 2], [0, 1, _MARGIN / 2]], np.float32)
    try:  # On every second pixel, which is four times quicker.
        found = cv2.findTransformECC(fixed[::2, ::2], moved[::2, ::2], start, cv2.MOTION_AFFINE, _UNTIL)[1]
    except cv2.error:  # They have too little in common to be laid on each other.
        return np.inf
    matrix = found * [1, 1, 2]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    laid, colours = (
        np.asarray(cv2.warpAffine(image, matrix, fixed.shape, flags=flags, borderMode=cv2.BORDER_REPLICATE))
        for image in (moved, other)
    )
    a, b = (band / max(band.std(), 1e-6) for band in (_band(fixed), _band(laid.astype(np.float32))))
    burnt = (inner.max(axis=2) >= _WHITE) != (colours.max(axis=2) >= _WHITE)
    kept = cv2.blur(burnt.astype(np.float32), (_PATCH, _PATCH)) < 0.25  # Brightening a copy burns its highlights out.
    patches = cv2.blur((a - b) ** 2 / 2, (_PATCH, _PATCH))
    return float(patches[kept].max() if kept.mean() > 0.5 else patches.max())


def _sized(crop: Pixels) -> Pixels:
    return np.asarray(cv2.resize(np.ascontiguousarray(crop), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA))


def _grey(crop: Pixels) -> Floats:
    grey = cv2.cvtColor(_sized(crop), cv2.COLOR_RGB2GRAY).astype(np.float32)
    return np.asarray(cv2.GaussianBlur(grey, (0, 0), _FINE))


def _band(grey: Floats) -> Floats:
    return np.asarray(grey - cv2.GaussianBlur(grey, (0, 0), _COARSE))
