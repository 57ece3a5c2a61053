"""Whether different people's faces are unrelated directions, as the methods that read K assume."""

import numpy as np

from setfr.burst.arrays import Floats, Ints, unit

UNRELATED = 0.25  # ArcFace encoders give under 0.07, and dlib's 0.84


def stranger_cosine(embeddings: Floats, person: Ints) -> float | None:
    """The mean cosine between faces of two different people, `(n, d)` and `(n,)`. None if there is only one."""
    faces = unit(embeddings.astype(np.float64))
    different = person[:, None] != person
    return float((faces @ faces.T)[different].mean()) if different.any() else None
