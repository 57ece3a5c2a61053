from dataclasses import replace

import numpy as np
import pytest
from benchmarks.interval_coverage import Population, coverage
from scipy import stats

from setfr.metrics.intervals import Evidence, Rate, difference_interval, interval

PERFECT = Rate(1.0, np.ones(200), Evidence(600, 100, 100))


def binomial(hits, trials, seed=0):
    """From so many people that none is unseen."""
    return Rate(
        hits / trials,
        np.random.default_rng(seed).binomial(trials, hits / trials, 4000) / trials,
        Evidence(trials, 10**6, 10**6),
    )


def test_no_error_is_no_certainty():
    """Clopper and Pearson's one-sided bound for 100 people of whom none failed."""
    bound = stats.binomtest(100, 100, alternative="greater").proportion_ci().low
    assert interval(PERFECT) == pytest.approx((bound, 1), abs=1e-3)
    assert difference_interval(PERFECT, PERFECT) == pytest.approx((bound - 1, 1 - bound), abs=1e-3)


def test_independent_trials_get_about_wilsons_interval():
    assert interval(binomial(700, 1000)) == pytest.approx(
        stats.binomtest(700, 1000).proportion_ci(method="wilson"), abs=2e-3
    )


def test_a_difference_of_independent_rates_gets_about_newcombes_interval():
    """56 of 70 against 48 of 80 is his own example (1998), with 0.0524 to 0.3339."""
    assert difference_interval(binomial(56, 70), binomial(48, 80, seed=1)) == pytest.approx((0.0524, 0.3339), abs=0.012)


def test_many_comparisons_widen_an_interval_as_bonferroni_says():
    rates = binomial(700, 1000), binomial(650, 1000, seed=1)
    widths = [np.ptp(difference_interval(*rates, comparisons)) for comparisons in (1, 45)]
    assert widths[1] / widths[0] == pytest.approx(stats.norm.isf(0.025 / 45) / stats.norm.isf(0.025), rel=1e-3)


@pytest.mark.parametrize(
    "change", [{"supported": False}, {"replicates": np.empty(0)}, {"replicates": np.array([1, np.nan, np.nan])}]
)
def test_there_is_no_interval_without_support_or_half_of_the_replicates(change):
    rate = replace(PERFECT, **change)
    assert interval(rate) is None and difference_interval(rate, rate) is None


def test_unequal_sources_count_as_fewer():
    assert Evidence.of(np.array([0, 0, 5, 5, 9, 9])) == (6, 3, 3)
    assert Evidence.of(np.array([0, 0, 0, 1])) == (4, 2, 16 / 10)


@pytest.mark.parametrize(("spread", "lost", "noise"), [(0.5, 0, 0.25), (0, 0.05, 0.55), (0.5, 0, 1.2)])
def test_intervals_hold_the_truth_with_twenty_people(spread, lost, noise):
    population = Population(spread, lost, "1e-2", noise)
    assert (coverage(population, population.truth(2), people=20, studies=60)[0] >= 0.92).all()
