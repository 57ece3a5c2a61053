"""What the accuracy benchmarks share: datasets of stored embeddings, their TARs, and tables."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl

from setfr.metrics.intervals import interval
from setfr_stages.cli.stage import stages
from setfr_stages.engine import variants, workspace
from setfr_stages.engine.lock import locked
from setfr_stages.evaluate import evaluator_for, variant_of

FARS = ("1e-4", "1e-3", "1e-2")


@contextmanager
def held_workspace(folder: Path | None = None) -> Iterator[Path]:
    """A temporary one, unless a folder is given."""
    with tempfile.TemporaryDirectory() as scratch:
        space = (folder or Path(scratch)).resolve()
        if not (space / "dvc.yaml").exists():
            workspace.create(space)
        with locked(space):
            yield space


def source(folder: Path) -> list[str]:
    return ["dataset=manifest", f"dataset.root={folder}", "encoder=precomputed", f"encoder.path={folder}/features.npy"]


def write_dataset(folder: Path, rows: pl.DataFrame, features: np.ndarray) -> list[str]:
    """The settings of a new dataset. Each of its `rows` has an `index` into the `features`."""
    folder.mkdir(exist_ok=True)
    rows.drop("index").write_csv(folder / "manifest.csv")
    np.save(folder / "features.npy", features[rows["index"].to_numpy()])
    return source(folder)


def measure(space: Path, runs: list[list[str]]) -> np.ndarray:
    """TARs, (runs, FARs, 1 + replicates): the value, then replicates that draw the same subjects in every run."""
    jobs = [job for job, _ in variants.prepare(space, runs, stages)]
    evaluator = evaluator_for(jobs[0])
    results = (evaluator.evaluate(variant_of(job)).rates for job in jobs)
    rates = [[result[f"verification.tar_at_far.{far}"] for far in FARS] for result in results]
    return np.array([[[rate.value, *rate.replicates] for rate in row] for row in rates])


def difference(rates: np.ndarray, baseline: np.ndarray) -> str:
    """In points, with its 95% interval."""
    gap = 100 * (rates - baseline)
    low, high = interval(gap[1:]) or (np.nan, np.nan)
    return f"{gap[0]:+.1f} [{low:+.1f}, {high:+.1f}]"


def show(header: list[str], rows: list[list[str]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(row) + " |")
    print(flush=True)
