"""Evaluating variants on one protocol, doing once what does not depend on the variant."""

import filecmp
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from setfr.errors import InputError
from setfr.metrics.conventions import Bools, Floats, Rule
from setfr.metrics.identification import Outcomes
from setfr.metrics.intervals import interval
from setfr.metrics.resampling import Resampling
from setfr_stages.evaluate.coverage import coverage, notes
from setfr_stages.evaluate.identification import cmc_curve, identification_section
from setfr_stages.evaluate.protocol import load_protocol
from setfr_stages.evaluate.scores import load_scorer, score_protocol, shared_block
from setfr_stages.evaluate.sections import Rate, Section
from setfr_stages.evaluate.subset import choose_subset, subset_pairs
from setfr_stages.evaluate.verification import (
    PairGroup,
    Verified,
    folds_section,
    pair_groups,
    roc_curve,
    verification_section,
    verify,
)
from setfr_stages.job import Job
from setfr_stages.progress import warn
from setfr_stages.tables import read_table

_SHARED_SETTINGS = ("replicates", "seed", "subset_share", "subset_min_faces", "subset_pairs", "subset_file")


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
    """Takes the protocol, the bursty subset and the bootstrap's draws from one job, the baseline.

    The full protocol and the subset are worked on side by side, in two threads.
    """

    def __init__(self, baseline: Job) -> None:
        self._baseline, settings = baseline, baseline.plan["evaluate"]
        self.protocol = protocol = load_protocol(baseline.inputs["index"])
        self.subset = choose_subset(protocol, _pooled(baseline), settings)
        self._in_subset = np.zeros(len(protocol.templates), bool)
        self._in_subset[self.subset["template"].to_numpy()] = True
        self._resampling = Resampling(protocol.subjects, settings["replicates"], settings["seed"])

        def subset_groups() -> list[PairGroup]:
            kept = subset_pairs(protocol, self._in_subset, settings["subset_pairs"])
            return pair_groups(protocol, kept, self._resampling)

        with threadpool_limits(1), ThreadPoolExecutor(1) as thread:
            of_subset = thread.submit(subset_groups)
            self._groups = pair_groups(protocol, np.ones(len(protocol.a), bool), self._resampling)
            self._block = shared_block(protocol)
            self._subset_groups = of_subset.result()

    def check_comparable(self, job: Job) -> None:
        """A paired difference needs the same comparisons on both sides."""
        for name in ("templates.parquet", "pairs.parquet", "searches.parquet"):
            ours, theirs = self._baseline.inputs["index"] / name, job.inputs["index"] / name
            if ours != theirs and not filecmp.cmp(ours, theirs) and not read_table(ours).equals(read_table(theirs)):
                raise InputError(
                    f"A variant's {name} differs from the baseline's, so their results cannot be paired. "
                    "Compare variants on one dataset and protocol."
                )
        for key in _SHARED_SETTINGS:
            if job.plan["evaluate"][key] != self._baseline.plan["evaluate"][key]:
                warn(f"evaluate.{key} differs between variants. The baseline's is used for all.")

    def evaluate(self, job: Job) -> Result:
        protocol, settings = self.protocol, job.plan["evaluate"]
        rule = settings["far_rule"]
        scorer, failed = load_scorer(job)
        with ThreadPoolExecutor(1) as thread:
            scores, outcomes = score_protocol(scorer, protocol, self._block, thread)
            del scorer
            of_subset = thread.submit(self._subset_section, scores, outcomes, rule)
            covered = thread.submit(coverage, job, protocol, failed)
            verified = [verify(protocol, group, scores, self._resampling, rule) for group in self._groups]
            whole = Section({"far_rule": rule, "matching": settings["matching"]})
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
        return Result(metrics, whole.rates, curves, scores, verified, outcomes, _pooled(job))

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


def _pooled(job: Job) -> pl.DataFrame:
    return read_table(job.inputs["aggregate"] / "templates.parquet", ["faces", "burst_degree"])
