"""Names for probes that have no subject: the best match in the gallery, or nobody.

A false alarm is a name for someone who is not in the gallery. Labelled people show how high such a stranger scores:
each of their templates is searched in the gallery without that person's own.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from setfr.datasets.people import UNLABELLED
from setfr.errors import InputError
from setfr.metrics.conventions import Floats, Ints, barrier, errors_allowed, is_supported
from setfr.metrics.identification import score_blocks
from setfr.metrics.scoring import Scorer

_COUNTED_EACH = 10  # One person's searches are alike, so more of them support no lower rate.


class Identities(NamedTuple):
    table: pl.DataFrame
    """Each `probe`, its `subject` (null for nobody), its best `score` (null if it failed) and the `threshold`."""
    notes: list[str]
    """They name nobody."""


class _Strangers(NamedTuple):
    """For each search by a labelled template, the best score of someone else, and the searching person."""

    top: Floats
    person: Ints

    @property
    def counted(self) -> int:
        return int(np.bincount(self.person).clip(max=_COUNTED_EACH).sum())


def identify(templates: pl.DataFrame, searches: pl.DataFrame, scorer: Scorer, rate: float) -> Identities:
    """From an index's tables. A name needs a score strictly above the threshold for this false-alarm `rate`.

    The labelled probes set the threshold. If they are too few, the gallery's own templates join them. If all are too
    few, it is the highest score of any stranger.
    """
    gallery, probes = (
        searches.filter(role=role)["template"].unique().sort().to_numpy() for role in ("gallery", "probe")
    )
    person = templates["subject"].rank("dense").fill_null(0).to_numpy()
    strangers, source = _as_strangers(scorer, gallery, probes, person), "labelled probes"
    if not is_supported(strangers.counted, rate):
        strangers = _as_strangers(scorer, gallery, np.union1d(gallery, probes), person)
        source = "gallery templates and labelled probes" if len(probes) else "gallery templates"
    if not len(strangers.top):
        raise InputError(
            "The unlabelled probes cannot be named: a threshold needs usable faces of two labelled people, "
            "one of them in the gallery. Add people to the gallery."
        )
    supported = is_supported(strangers.counted, rate)
    threshold = barrier(np.sort(strangers.top), errors_allowed(len(strangers.top), rate) if supported else 0)
    table = _name(templates, gallery, scorer, threshold)
    evidence = f"{len(strangers.top):,} {source} of {len(np.unique(strangers.person)):,} people"
    notes = [_about_names(table, threshold), _about_threshold(evidence, strangers.counted, rate)]
    return Identities(table, notes)


def _as_strangers(scorer: Scorer, gallery: Ints, searching: Ints, person: Ints) -> _Strangers:
    """A failed template raises no alarm, and shows nothing, so it is left out."""
    top = np.empty(len(searching))
    for block, scores in score_blocks(scorer, gallery, searching):
        scores[person[gallery, None] == person[searching[block]]] = -np.inf
        top[block] = scores.max(axis=0)
    return _Strangers(top[top > -np.inf], person[searching[top > -np.inf]])


def _name(templates: pl.DataFrame, gallery: Ints, scorer: Scorer, threshold: float) -> pl.DataFrame:
    probes = templates.filter(split=UNLABELLED)
    top, best = np.empty(len(probes)), np.empty(len(probes), int)
    for block, scores in score_blocks(scorer, gallery, probes["template"].to_numpy()):
        top[block], best[block] = scores.max(axis=0), gallery[scores.argmax(axis=0)]
    found = pl.DataFrame({"probe": probes["id"], "subject": templates["subject"].gather(best), "score": top})
    return found.with_columns(
        subject=pl.when(pl.col("score") > threshold).then("subject"),
        score=pl.when(pl.col("score").is_finite()).then("score"),
        threshold=threshold,
    )


def _about_names(table: pl.DataFrame, threshold: float) -> str:
    named, failed = table["subject"].count(), table["score"].null_count()
    return (
        f"identities.csv names {named:,} of the {len(table):,} unlabelled probes, at a threshold of {threshold:.3f}. "
        + (f"{failed:,} had no usable face. " if failed else "")
        + "They count in no metric."
    )


def _about_threshold(evidence: str, counted: int, rate: float) -> str:
    asked = f"a false-alarm rate of {100 * rate:g}%"
    if is_supported(counted, rate):
        return f"That threshold is for {asked}, on {evidence}."
    return (
        f"The labelled people are too few to support {asked}, so check the names by eye. The threshold is the highest "
        f"wrong match among {evidence}, and up to {1 - 0.05 ** (1 / counted):.1%} of strangers may be named. "
        "Add people, or raise evaluate.false_alarm_rate."
    )
