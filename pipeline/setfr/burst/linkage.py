"""Whether a template is one burst: how alike its faces are along the chain that joins them all."""

import numpy as np

from setfr.burst.arrays import Floats


def weakest_link(faces: Floats, low: float = -1.0, high: Floats | float = 1.0) -> Floats:
    """The highest cosine at which steps between faces still join all of a template.

    `faces` is `(..., n, d)` unit rows and the result `(...)`, clipped to [low, high]; a narrow range
    is quicker. This is the weakest edge of the maximum spanning tree. One face gives `high`.
    """
    templates = faces.reshape(-1, *faces.shape[-2:])
    highs = np.broadcast_to(high, faces.shape[:-2]).ravel()
    links = [_grow_tree(rows, low, limit) for rows, limit in zip(templates, highs, strict=True)]
    return np.array(links).reshape(faces.shape[:-2])


def _grow_tree(faces: Floats, low: float, high: float) -> float:
    """Prim's algorithm, taking in at once all the faces that would not weaken the tree."""
    link, joined = high, faces[:1]
    outside = np.arange(len(faces)) > 0
    closest = np.full(len(faces), -np.inf)
    while outside.any() and link > low:
        closest = np.maximum(closest, (joined @ faces.T).max(axis=0))
        link = min(link, closest[outside].max())
        joining = np.flatnonzero(outside & (closest >= link))[:512]  # bounds the next product
        joined, outside[joining] = faces[joining], False
    return max(link, low)
