"""The burstiest templates face by face: Quickshift++ groups, quality, and GMP and QA-GMP weights."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from setfr.burst import quickshift
from setfr.burst.arrays import Floats
from setfr.pooling.apply import Pooling, Templates, pool_each_way
from setfr.pooling.methods import gmp, qa_gmp
from setfr.pooling.signature import Options
from setfr_stages.engine.job import Job
from setfr_stages.engine.plans import ReportPlan

FACES_SHOWN, GROUPS_SHOWN = 24, 8
# Left alone, the highest degrees go to pairs of duplicates, which show nothing. Larger templates go first.
_LARGE, _MEDIUM = 10, 5


@dataclass(frozen=True)
class Group:
    """A Quickshift++ group. `shares` is its part of the template's weight under each weighting."""

    size: int
    shares: dict[str, float]
    shown: list[dict[str, Any]]


@dataclass(frozen=True)
class Burst:
    """One template. Weights are scaled so that their mean magnitude is 1, as the plain mean's is."""

    id: str
    subject: str
    faces: int
    degree: float
    group_count: int
    groups: list[Group]
    full_bar: float


def burstiest(templates: pl.DataFrame, count: int) -> pl.DataFrame:
    """The templates of highest burst degree, one a person."""
    size = pl.col("faces")
    return (
        templates.filter(size >= 2)
        .sort(size >= _LARGE, size >= _MEDIUM, "burst_degree", descending=True, maintain_order=True)
        .unique("subject", keep="first", maintain_order=True)
        .head(count)
    )


def most_reweighted(templates: pl.DataFrame, weights: pl.DataFrame, count: int) -> pl.DataFrame:
    """Of the templates that can be shown whole, those whose stored weights differ most from the plain mean's.

    The burstiest are often one burst and nothing else, where pooling has no choice to make.
    """
    shift = (pl.col("weight") - 1 / pl.len()).abs().sum()
    whole = templates.filter(pl.col("faces").is_between(_MEDIUM, FACES_SHOWN))
    shifts = weights.join(whole, on="template", how="semi").group_by("template").agg(shift=shift)
    ranked = whole.join(shifts, on="template").filter(pl.col("shift") > 0.01).sort("shift", "template", descending=True)
    return ranked.head(count).drop("shift")


def read_bursts(job: Job[ReportPlan], chosen: pl.DataFrame, weights: pl.DataFrame) -> list[Burst]:
    """The `chosen` templates, ready to draw. `weights` is the `aggregate` stage's table of faces."""
    embeddings = dict(job.inputs.extract.templates(chosen["template"].to_numpy()))
    bursts = []
    for row in chosen.iter_rows(named=True):
        faces = weights.filter(template=row["template"])
        weighed = weigh(faces, embeddings[row["template"]], job.plan.settings.aggregate.options())
        shown = _groups(weighed)
        largest = max(abs(face[name]) for group in shown for face in group.shown for name in group.shares)
        group_count = weighed["group"].n_unique()
        bursts.append(Burst(row["id"], row["subject"], row["faces"], row["burst_degree"], group_count, shown, largest))
    return bursts


def weigh(faces: pl.DataFrame, embeddings: Floats, options: Options) -> pl.DataFrame:
    """From a template's `quality` and stored `weight`, row for row with `embeddings`: `group`, `gmp`, `qa_gmp`, `own`.

    `gmp` is given no quality, so that burstiness is seen apart from it.
    """
    even, quality = np.ones(len(faces)), faces["quality"].to_numpy().astype(np.float64)
    template = Templates(np.array([len(faces)]), embeddings, even, even, np.arange(len(faces)))
    plain, aware = pool_each_way(template, [Pooling(gmp, options, even), Pooling(qa_gmp, options, quality)])
    return faces.select("face", "quality").with_columns(
        group=quickshift(embeddings, options.k, options.beta),
        gmp=_relative(plain.weights),
        qa_gmp=_relative(aware.weights),
        own=_relative(faces["weight"].to_numpy()),
    )


def _relative(weights: NDArray[Any]) -> NDArray[Any]:
    size = np.abs(weights).mean()
    return weights / size if size > 0 else np.ones_like(weights)


def _groups(faces: pl.DataFrame) -> list[Group]:
    """The largest groups, each showing faces evenly spaced from its highest GMP weight to its lowest."""
    parts = sorted(faces.partition_by("group"), key=len, reverse=True)[:GROUPS_SHOWN]
    # Places go round the groups in turn, so that a burst cannot crowd out the faces it outweighs.
    turns = sorted((turn, i) for i, part in enumerate(parts) for turn in range(min(part.height, FACES_SHOWN)))
    places = np.bincount([i for _, i in turns[:FACES_SHOWN]])
    groups = []
    for part, count in zip(parts, places, strict=True):
        rows = np.linspace(0, part.height - 1, count).round().astype(int)
        shares = {name: float(part[name].abs().sum()) / faces.height for name in ("gmp", "qa_gmp", "own")}
        groups.append(Group(part.height, shares, part.sort("gmp", descending=True)[rows].to_dicts()))
    return groups
