"""Every pooling method and sampler on stored embeddings, with intervals paired against `insightface`.

    python benchmarks/methods_table.py FOLDER [--workspace DIR] [--seeds 3] [--steps 2000]

FOLDER holds manifest.csv (subject, template, media, split) and features.npy, row for row. Learned rows
are the mean over the seeds, and so is each of their bootstrap replicates.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from setfr.metrics.intervals import interval
from setfr.pooling.names import METHODS
from setfr_stages.cli.stage import stages
from setfr_stages.engine import variants, workspace
from setfr_stages.engine.lock import locked
from setfr_stages.evaluate import evaluator_for, variant_of

FARS = ("1e-4", "1e-3", "1e-2")
LAMBDAS = (0.01, 0.03, 0.1, 0.3, 1, 3, 10)
BASELINE = "insightface"
PLAIN = [name for name, needs in METHODS.items() if not needs.scorer and name not in (BASELINE, "auto")]


def source(folder: Path) -> list[str]:
    return ["dataset=manifest", f"dataset.root={folder}", "encoder=precomputed", f"encoder.path={folder}/features.npy"]


def measure(space: Path, runs: list[list[str]]) -> np.ndarray:
    """TARs, (runs, FARs, 1 + replicates): the value, then replicates that draw the same subjects in every run."""
    jobs = [job for job, _ in variants.prepare(space, runs, stages)]
    evaluator = evaluator_for(jobs[0])
    results = (evaluator.evaluate(variant_of(job)).rates for job in jobs)
    rates = [[result[f"verification.tar_at_far.{far}"] for far in FARS] for result in results]
    return np.array([[[rate.value, *rate.replicates] for rate in row] for row in rates])


def choose_lambda(space: Path, folder: Path) -> float:
    """QA-GMP's best λ, by mean TAR, on training people whose media are dealt into three templates each."""
    training = pl.read_csv(folder / "manifest.csv", infer_schema=False).with_row_index().filter(split="train")
    hand = pl.col("media").rank("dense").over("subject") % 3
    dealt = space / "training_people"
    dealt.mkdir(exist_ok=True)
    training.select("subject", "media", template=pl.format("{}-{}", "subject", hand)).write_csv(dealt / "manifest.csv")
    np.save(dealt / "features.npy", np.load(folder / "features.npy", mmap_mode="r")[training["index"].to_numpy()])
    runs = [[*source(dealt), "aggregate.method=qa_gmp", f"aggregate.lambda={lam}"] for lam in LAMBDAS]
    scores = measure(space, runs)[..., 0].mean(1)
    print("Mean TAR on training people, by λ:", dict(zip(LAMBDAS, scores.round(3).tolist(), strict=True)), "\n")
    return LAMBDAS[int(scores.argmax())]


def plain_rows(lam: float) -> dict[str, list[str]]:
    rows = {f"`{name}`": [f"aggregate.method={name}"] for name in (BASELINE, *PLAIN)}
    rows["`gmp`, no quality"] = ["aggregate.method=gmp", "aggregate.quality=none"]
    rows[f"`qa_gmp`, λ = {lam}"] = ["aggregate.method=qa_gmp", f"aggregate.lambda={lam}"]
    return rows | {"`auto`": ["aggregate.method=auto"]}


def learned_rows(lam: float) -> dict[str, list[str]]:
    rows = {}
    for method in ("quality", "qa_gmp"):
        attention = [f"aggregate.method={method}", "aggregate.quality=attention"]
        for sampler in ("uniform", "quickshift", "self_similarity", "gmp"):
            rows[f"`{method}` + attention, `{sampler}` sampler"] = [*attention, f"train.sampling={sampler}"]
        rows[f"`{method}` + attention, 256-d projection"] = [*attention, "train.projection=256"]
    rows[f"`qa_gmp` + attention, λ = {lam}"] = [*attention, f"aggregate.lambda={lam}"]
    for block in ("nan", "mcn", "wfpn"):
        rows[f"`{block}`"] = [f"aggregate.method={block}"]
        rows[f"`qa_gmp` + {block}"] = ["aggregate.method=qa_gmp", f"aggregate.quality={block}"]
    return rows | {"`wfpn`, dynamic sizes": ["aggregate.method=wfpn", "train.sizes=dynamic"]}


def difference(rates: np.ndarray, baseline: np.ndarray) -> str:
    """In points, with its 95% interval."""
    gap = 100 * (rates - baseline)
    low, high = interval(gap[1:]) or (np.nan, np.nan)
    return f"{gap[0]:+.1f} [{low:+.1f}, {high:+.1f}]"


def show(header: list[str], rows: list[list[str]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(row) + " |")
    print()


def report(space: Path, folder: Path, seeds: int, steps: int) -> None:
    lam = choose_lambda(space, folder)
    runs = [(name, overrides) for name, overrides in plain_rows(lam).items()]
    for name, overrides in learned_rows(lam).items():
        runs += [(name, [*overrides, f"train.seed={seed}", f"train.steps={steps}"]) for seed in range(seeds)]
    measured = measure(space, [[*source(folder), *overrides] for _, overrides in runs])
    names = np.array([name for name, _ in runs])
    by_seed = {name: measured[names == name] for name in dict.fromkeys(names.tolist())}
    means = {name: rates.mean(0) for name, rates in by_seed.items()}

    rows = []
    for name, rates in means.items():
        middle = by_seed[name][:, 1, 0]
        spread = f"{middle.min():.3f} to {middle.max():.3f}" if len(middle) > 1 else ""
        gaps = map(difference, rates, means[f"`{BASELINE}`"])
        rows.append([name, *(f"{value:.3f}" for value in rates[:, 0]), *gaps, spread])
    gap_names = [f"Δ {far}" for far in FARS]
    show(["Method", *(f"TAR {far}" for far in FARS), *gap_names, f"Seeds at {FARS[1]}"], rows)

    rows = []
    for name, rates in means.items():
        if name.endswith("sampler") and "uniform" not in name:
            rows.append([name, *map(difference, rates, means[f"{name.partition(',')[0]}, `uniform` sampler"])])
    show(["Against the `uniform` sampler", *gap_names], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--workspace", type=Path, help="keeps the trained weights for the next run")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=2000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        space = (options.workspace or Path(scratch)).resolve()
        if not (space / "dvc.yaml").exists():
            workspace.create(space)
        with locked(space):
            report(space, options.folder.resolve(), options.seeds, options.steps)


if __name__ == "__main__":
    main()
