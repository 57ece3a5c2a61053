"""Whitening: damping the directions that the training people's faces share."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from setfr.burst.arrays import Floats, Ints, unit

WHITENING_STRENGTH = 0.5
MOST_TEMPLATES = 1000  # a second moment has settled long before this


def templates_to_fit(training: pl.DataFrame) -> Ints:
    """Enough of a table's `template` numbers. One of every `subject` comes before anyone's second."""
    ordered = training.sort("template").with_columns(turn=pl.int_range(pl.len()).over("subject"))
    return ordered.sort("turn", "template")["template"].head(MOST_TEMPLATES).to_numpy()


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
