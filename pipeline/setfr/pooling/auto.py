"""The `auto` method: suppress bursts only where a template holds more than one source.

GMP takes whatever sets a face apart as new evidence. Between photos that is right. Within one video
it is blur, pose and misalignment, which the mean would average away. docs/methods.md has the
measurements, and says what the constants were chosen on.
"""

import numpy as np

from setfr import burst
from setfr.burst.arrays import Floats, weighted_sum
from setfr.burst.linkage import weakest_link

LINK_COSINES = (0.4, 0.6)  # a weakest link below the first joins different photos or videos
LINK_STRETCHES = (1.2, 1.7)  # so does one this many times the mean cosine distance between faces
ROUNDING = 1e-6  # of a cosine distance, in float32 embeddings
LAMBDA = 0.5


def auto_weights(faces: Floats, quality: Floats) -> Floats:
    """q for one burst, q·(K + λI)⁻¹q for several sources, and a blend of the two in between.

    `faces` is `(..., n, d)` unit rows; `quality` and the result are `(..., n)`.
    """
    several = several_sources(faces)
    plain = _unit_sum(quality, faces)
    if not several.any():
        return plain
    evened = _unit_sum(quality * burst.gmp_weights(faces, quality, LAMBDA), faces)
    return plain + several[..., None] * (evened - plain)


def several_sources(faces: Floats) -> Floats:
    """From 0 for one burst to 1 for several photos or videos: `(..., n, d)` unit rows to `(...)`.

    A video's frames form a chain of small steps. Sources are apart if joining them takes a step that
    is long for any encoder, or long beside this template's own spread.
    """
    count = faces.shape[-2]
    spread = (1 - burst.burst_degree(faces)) * count / max(count - 1, 1) + ROUNDING
    link = weakest_link(faces, LINK_COSINES[0], np.maximum(LINK_COSINES[1], 1 - LINK_STRETCHES[0] * spread))
    return np.asarray(
        np.maximum(np.interp(link, LINK_COSINES, (1, 0)), np.interp((1 - link) / spread, LINK_STRETCHES, (0, 1)))
    )


def _unit_sum(weights: Floats, faces: Floats) -> Floats:
    """The weights scaled so that the weighted sum of the faces has length 1."""
    length = np.linalg.norm(weighted_sum(weights, faces), axis=-1, keepdims=True)
    return np.asarray(weights / np.where(length > 0, length, 1))
