"""How the `auto` method pools one template. `calibration/choice.py` chooses what it is given."""

import numpy as np

from setfr.burst.arrays import Floats, Ints, label_sums
from setfr.burst.linkage import nearest_cosine, sources

TRUSTED_COSINE = 0.3  # a face with a neighbour this near is the template's person
LEAST_TRUST = 0.01
LOOKALIKES = 10
LOOKALIKE_STRENGTH = 1.25
_LEAST_QUALITY = 1e-6


def auto_weights(faces: Floats, quality: Floats, media: Ints) -> Floats:
    """Each source counts once, by its quality, and a face that resembles no other hardly counts.

    `faces` is `(..., n, d)` unit rows; the others and the result are `(..., n)`. The frames of one source
    share their faults, so averaging gains little, and they are weighed by q² to favour the best.
    """
    nearest = nearest_cosine(faces)
    source, quality = sources(faces, media, nearest), np.maximum(quality, _LEAST_QUALITY)
    share = quality**2 / label_sums(source, quality**2)
    trust = np.clip(nearest / TRUSTED_COSINE, LEAST_TRUST, 1)
    return np.asarray(share * label_sums(source, share * quality) * trust)


def away_from(lookalikes: Floats, vectors: Floats) -> Floats:
    """`vectors`, `(..., d)`, less some of what each shares with the nearest of other people's unit vectors, `(m, d)`.

    What a template shares with a stranger's, such as blur, light or a common kind of face, causes false accepts.
    """
    cosines = vectors @ lookalikes.T
    if len(lookalikes) > LOOKALIKES:
        cosines[cosines < np.partition(cosines, -LOOKALIKES, axis=-1)[..., [-LOOKALIKES]]] = 0
    return np.asarray(vectors - LOOKALIKE_STRENGTH / LOOKALIKES * np.maximum(cosines, 0) @ lookalikes)
