"""Evaluating variants on one protocol, doing once what does not depend on the variant."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from setfr.evaluation.coverage import coverage, notes
from setfr.evaluation.identification import cmc_curve, identification_section
from setfr.evaluation.protocol import Protocol
from setfr.evaluation.scores import score_protocol, shared_block
from setfr.evaluation.sections import Rate, Section
from setfr.evaluation.subset import subset_pairs
from setfr.evaluation.verification import (
    PairGroup,
    Verified,
    folds_section,
    pair_groups,
    roc_curve,
    verification_section,
    verify,
)
from setfr.metrics.conventions import Bools, Floats, Rule
from setfr.metrics.identification import Outcomes
from setfr.metrics.intervals import interval
from setfr.metrics.resampling import Resampling
from setfr.metrics.scoring import Scorer


@dataclass(frozen=True)
class Variant:
    """One way of matching a protocol's templates.

    `pooled` has each template's `faces`, `burst_degree` and whether it `failed`. `statuses` has each
    face's `status` and whether it is `usable`. `scorer` is made when it is needed, since it may be large.
    """

    scorer: Callable[[], Scorer]
    pooled: pl.DataFrame
    statuses: pl.DataFrame
    rule: Rule = "at_most"
    matching: str = "pooled"


@dataclass(frozen=True)
class Result:
    """One variant's evaluation. `verified` and `outcomes` are the full protocol's; `pooled` goes by template."""

    metrics: dict[str, Any]
    rates: dict[str, Rate]
    curves: dict[str, dict[str, list[float]]]
    scores: Floats
    verified: list[Verified]
    outcomes: list[Outcomes]
    pooled: pl.DataFrame


class Evaluator:
    """Holds a protocol, its bursty subset and the bootstrap's draws, which all variants then share.

    `subset` has the subset's `template` numbers and their `burst_degree`. The full protocol and the
    subset are worked on side by side, in two threads.
    """

    def __init__(
        self, protocol: Protocol, subset: pl.DataFrame, pairs_kept: str = "either", replicates: int = 200, seed: int = 0
    ) -> None:
        self.protocol, self.subset = protocol, subset
        self._in_subset = np.zeros(len(protocol.templates), bool)
        self._in_subset[self.subset["template"].to_numpy()] = True
        self._resampling = Resampling(protocol.subjects, replicates, seed)

        def subset_groups() -> list[PairGroup]:
            kept = subset_pairs(protocol, self._in_subset, pairs_kept)
            return pair_groups(protocol, kept, self._resampling)

        with threadpool_limits(1), ThreadPoolExecutor(1) as thread:
            of_subset = thread.submit(subset_groups)
            self._groups = pair_groups(protocol, np.ones(len(protocol.a), bool), self._resampling)
            self._block = shared_block(protocol)
            self._subset_groups = of_subset.result()

    def evaluate(self, variant: Variant) -> Result:
        protocol, rule = self.protocol, variant.rule
        with ThreadPoolExecutor(1) as thread:
            scores, outcomes = score_protocol(variant.scorer(), protocol, self._block, thread)
            of_subset = thread.submit(self._subset_section, scores, outcomes, rule)
            covered = thread.submit(coverage, variant.statuses, protocol, variant.pooled["failed"].to_numpy())
            verified = [verify(protocol, group, scores, self._resampling, rule) for group in self._groups]
            whole = Section({"far_rule": rule, "matching": variant.matching})
            whole.nest("verification", verification_section(verified))
            self._add_searches_and_folds(whole, self._groups, protocol.used, scores, outcomes, rule)
            whole.nest("bursty_subset", of_subset.result())

        intervals = {key: interval(rate.replicates) for key, rate in whole.rates.items()}
        metrics = whole.values | {
            "coverage": covered.result(),
            "intervals": {key: list(bounds) for key, bounds in intervals.items() if bounds},
            "notes": notes(whole.values, protocol, sum(result.roc is None for result in verified)),
        }
        curves = {"roc": roc_curve(verified), "cmc": cmc_curve(protocol, outcomes)}
        return Result(metrics, whole.rates, curves, scores, verified, outcomes, variant.pooled)

    def _subset_section(self, scores: Floats, outcomes: list[Outcomes], rule: Rule) -> Section:
        if self.subset.is_empty():
            return Section()
        verified = [verify(self.protocol, group, scores, self._resampling, rule) for group in self._subset_groups]
        section = verification_section(verified)
        section.values |= {"templates": len(self.subset), "lowest_degree": self.subset["burst_degree"].min()}
        self._add_searches_and_folds(section, self._subset_groups, self._in_subset, scores, outcomes, rule)
        return section

    def _add_searches_and_folds(
        self,
        section: Section,
        groups: list[PairGroup],
        templates: Bools,
        scores: Floats,
        outcomes: list[Outcomes],
        rule: Rule,
    ) -> None:
        protocol, resampling = self.protocol, self._resampling
        section.nest("identification", identification_section(protocol, outcomes, templates, resampling, rule))
        section.nest("folds", folds_section(protocol, groups, scores, resampling))
