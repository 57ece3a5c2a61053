"""The choice of `auto`: a few recipes, cross-validated on the training people."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from setfr.burst.arrays import Floats, Ints, unit
from setfr.calibration.fitted_quality import fit_quality
from setfr.calibration.sample import Sample
from setfr.calibration.whitening import fit_whitening
from setfr.metrics.conventions import Bools, count_from
from setfr.pooling import methods
from setfr.pooling.apply import Pooling, pool_each_way, pool_templates
from setfr.pooling.auto import away_from
from setfr.pooling.signature import Options

FEWEST_PEOPLE = 12
CLEAR_GAIN = 0.01
CLEAR_ERRORS = 1.0
_SPLITS = 3
_LOWEST_FAR = 1e-4
_FAR_SPAN = 100


class Recipe(NamedTuple):
    """What `auto` takes from the training people. The plain recipe takes nothing."""

    whiten: bool = False
    within: bool = False
    """Whether the whitening is of the covariance within people."""
    fitted: bool = False
    lookalikes: bool = False

    def __str__(self) -> str:
        names = ("whitening within people" if self.within else "whitening", "fitted quality", "lookalikes")
        used = (self.whiten, self.fitted, self.lookalikes)
        return " + ".join(name for name, one in zip(names, used, strict=True) if one) or "plain"


FAMILY = (
    Recipe(),
    Recipe(whiten=True),
    Recipe(whiten=True, fitted=True),
    Recipe(whiten=True, within=True, lookalikes=True),
    Recipe(whiten=True, within=True, fitted=True, lookalikes=True),
)


class Trial(NamedTuple):
    """A recipe's cross-validated TAR, and the standard error of its difference from the first recipe's."""

    recipe: Recipe
    tar: float
    error: float


class Choice(NamedTuple):
    """`people` is how many could be matched. `trials` is empty if those were too few."""

    recipe: Recipe
    people: int = 0
    trials: tuple[Trial, ...] = ()


def lookalikes(sample: Sample, whitening: Floats | None) -> Floats:
    """A unit vector for each training template."""
    return pool_templates(sample.templates, methods.media, Options(whitening=whitening)).vectors.astype(np.float64)


def choose(sample: Sample, recipes: Sequence[Recipe] = FAMILY) -> Choice:
    """The best of the `recipes` that clearly beat the first, since the test may be unlike the training; else the first.

    A recipe that fits no quality takes the sample's own. Only people with two templates can be matched.
    """
    templates = np.bincount(sample.person)
    matched = np.flatnonzero(templates > 1)
    if len(matched) < FEWEST_PEOPLE:
        return Choice(recipes[0], len(matched))
    halves = [(sample.person[tested], _pooled(sample, tested, recipes)) for tested in _halves(sample.person, matched)]
    accepted = np.stack([_accepted([(person, pooled[one]) for person, pooled in halves]) for one in recipes])
    accepted, pairs = accepted[:, matched] / _SPLITS, (templates * (templates - 1) / 2)[matched]
    rates = accepted.sum(axis=1) / pairs.sum()
    surplus = accepted - accepted[0] - np.outer(rates - rates[0], pairs)  # One person's pairs are not independent.
    errors = surplus.std(axis=1, ddof=1) * np.sqrt(len(matched)) / pairs.sum()
    trials = tuple(Trial(*row) for row in zip(recipes, rates.tolist(), errors.tolist(), strict=True))
    clear = [trial for trial in trials if trial.tar - trials[0].tar > max(CLEAR_GAIN, CLEAR_ERRORS * trial.error)]
    return Choice(max([trials[0], *clear], key=lambda trial: trial.tar).recipe, len(matched), trials)


def _halves(person: Ints, matched: Ints) -> Iterator[Bools]:
    """Masks over templates. Each split puts every person on one side, and then the sides change places."""
    for seed in range(_SPLITS):
        side = np.arange(person.max() + 1) % 2 == 0
        side[np.random.default_rng(seed).permutation(matched)] = np.arange(len(matched)) % 2 == 0
        yield from (side[person], ~side[person])


def _pooled(sample: Sample, tested: Bools, recipes: Sequence[Recipe]) -> dict[Recipe, Floats]:
    """The `tested` templates under each recipe, fitted on the others."""
    others, templates = sample.only(~tested), sample.templates.only(tested)
    overall, within = fit_whitening(others.templates), fit_whitening(others.templates, others.person)
    quality = fit_quality(others, overall) if any(recipe.fitted for recipe in recipes) else None
    fitted = quality(templates.embeddings, templates.score) if quality else templates.quality
    options = [Options(whitening=(within if one.within else overall) if one.whiten else None) for one in recipes]
    qualities = [fitted if recipe.fitted else templates.quality for recipe in recipes]
    results = pool_each_way(templates, [Pooling(methods.auto, *way) for way in zip(options, qualities, strict=True)])
    pooled = {}
    for recipe, option, result in zip(recipes, options, results, strict=True):
        vectors = result.vectors
        if recipe.lookalikes:
            vectors = unit(away_from(lookalikes(others, option.whitening), vectors))
        pooled[recipe] = vectors.astype(np.float32)
    return pooled


def _accepted(halves: list[tuple[Ints, Floats]]) -> Floats:
    """Each person's accepted genuine pairs, given each half's people and vectors.

    The count is averaged over the two lowest decades of FAR that all the halves' impostor pairs reach, which is
    steadier than at any one.
    """
    genuine, owners, impostors = [], [], []
    for person, vectors in halves:
        a, b = np.triu_indices(len(person), 1)
        scores, same = (vectors @ vectors.T)[a, b], person[a] == person[b]
        genuine.append(scores[same])
        owners.append(person[a[same]])
        impostors.append(scores[~same])
    impostor = np.sort(np.concatenate(impostors))
    low = max(_LOWEST_FAR, 1 / len(impostor))
    high = min(low * _FAR_SPAN, 1)
    needed = np.clip(count_from(impostor, np.concatenate(genuine)) / len(impostor), low, high)
    return np.asarray(np.bincount(np.concatenate(owners), np.log(high / needed) / np.log(high / low)))
