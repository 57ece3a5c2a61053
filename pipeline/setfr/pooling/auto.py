"""The `auto` method: suppress bursts only where a template holds more than one source.

GMP takes whatever sets a face apart as new evidence. Between photos that is right. Within one video
it is blur, pose and misalignment, which the mean would average away. docs/methods.md has the
measurements, and says what the constants were chosen on.
"""

from collections.abc import Iterable

import numpy as np

from setfr import burst
from setfr.burst.arrays import Floats, unit, weighted_sum
from setfr.burst.linkage import weakest_link

SEVERAL_SOURCES = 0.45  # a weakest link below this cosine joins different photos or videos
ONE_SOURCE = 0.65  # above this, the faces are one burst
LAMBDA = 0.5
WHITENING_STRENGTH = 0.5


def auto_weights(faces: Floats, quality: Floats) -> Floats:
    """q for one burst, q·(K + λI)⁻¹q for several sources, and a blend of the two in between.

    `faces` is `(..., n, d)` unit rows; `quality` and the result are `(..., n)`.
    """
    several = (ONE_SOURCE - weakest_link(faces, SEVERAL_SOURCES, ONE_SOURCE)) / (ONE_SOURCE - SEVERAL_SOURCES)
    plain = _unit_sum(quality, faces)
    if not several.any():
        return plain
    spread = _unit_sum(quality * burst.gmp_weights(faces, quality, LAMBDA), faces)
    return plain + several[..., None] * (spread - plain)


def _unit_sum(weights: Floats, faces: Floats) -> Floats:
    """The weights scaled so that the weighted sum of the faces has length 1."""
    length = np.linalg.norm(weighted_sum(weights, faces), axis=-1, keepdims=True)
    return np.asarray(weights / np.where(length > 0, length, 1))


def fit_whitening(templates: Iterable[Floats]) -> Floats | None:
    """A `(d, d)` matrix that damps the directions which many people's faces share.

    Poor faces of different people gather along such directions, and cause the worst false accepts.
    `templates` are `(n, d)` rows of training people; each template counts the same. With C their
    second moment scaled to a mean eigenvalue of 1, this is (I + C/2)^(-1/2). None without templates.
    """
    moment = None
    for rows in templates:
        faces = unit(rows.astype(np.float64))
        moment = faces.T @ faces / len(faces) + (0 if moment is None else moment)
    if moment is None:
        return None
    values, directions = np.linalg.eigh(moment)
    return np.asarray(directions / np.sqrt(1 + WHITENING_STRENGTH * values / values.mean()) @ directions.T)
