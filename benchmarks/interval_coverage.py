"""How often our 95% intervals hold the true TAR, and the true difference of two, on simulated people.

    python benchmarks/interval_coverage.py [--studies 300] [--far 1e-2]

A template is its person's direction plus noise, whose size is set to give each true TAR. The second method of a pair
shares most of its noise with the first, and has a tenth more of it. In the `even` population all people are equally
hard. In the `uneven` one a few are far harder, and cause most errors. `lost` is like `even`, but the second method
fails altogether on one person in twenty. People have 2 to 7 templates. The truth comes from a million pairs.
"""

import argparse
from dataclasses import dataclass

import numpy as np
import polars as pl

from setfr.evaluation.protocol import make_protocol
from setfr.evaluation.verification import pair_groups, verify
from setfr.metrics.intervals import difference_interval, interval
from setfr.metrics.resampling import Resampling

WIDTH, TEMPLATES_EACH = 32, (2, 3, 3, 4, 7)
POPULATIONS = {"even": (0.0, 0.0), "uneven": (0.5, 0.0), "lost": (0.0, 0.05)}
PEOPLE, TARS = (20, 50, 200), (0.5, 0.9, 0.99, 0.999)


@dataclass
class Population:
    spread: float
    lost: float
    far: str
    noise: float = 1.0

    def draw(self, rng: np.random.Generator, people: int, each: int) -> np.ndarray:
        """Unit vectors, (2 methods, people, each, WIDTH)."""
        size = self.noise * np.exp(self.spread * rng.standard_normal((people, 1, 1), np.float32))
        shared, own = size * rng.standard_normal((2, people, each, WIDTH), np.float32)
        own[rng.random(people) < self.lost] *= 1000
        vectors = rng.standard_normal((people, 1, WIDTH), np.float32) + np.stack([shared, 1.05 * shared + 0.33 * own])
        return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)

    def truth(self, blocks: int) -> np.ndarray:
        """Both methods' TARs. Two strangers are independent directions, so one threshold serves for any noise."""
        rng = np.random.default_rng(0)
        cosines = 2 * rng.beta((WIDTH - 1) / 2, (WIDTH - 1) / 2, 200_000 * blocks) - 1
        threshold, drawn = np.quantile(cosines, 1 - float(self.far)), (self.draw(rng, 50_000, 2) for _ in range(blocks))
        return np.mean([(np.vecdot(x[:, :, 0], x[:, :, 1]) > threshold).mean(axis=1) for x in drawn], axis=0)

    def set_tar(self, tar: float) -> None:
        low, high = 0.0, 3.0
        for _ in range(10):
            self.noise = (low + high) / 2
            low, high = (self.noise, high) if self.truth(1)[0 if self.lost else 1] > tar else (low, self.noise)


def coverage(population: Population, truth: np.ndarray, people: int, studies: int) -> tuple[np.ndarray, np.ndarray]:
    """For the second method's TAR and for the difference: how often the interval holds the truth, and its width."""
    held = np.arange(max(TEMPLATES_EACH)) < np.resize(TEMPLATES_EACH, people)[:, None]
    templates = pl.DataFrame({"subject": held.nonzero()[0], "split": "test"})
    protocol, rng, found = make_protocol(templates, None), np.random.default_rng(1), []
    for study in range(studies):
        resampling, rates = Resampling(people, 200, study), []
        (group,) = pair_groups(protocol, np.ones(len(protocol.a), bool), resampling)
        for vectors in population.draw(rng, people, max(TEMPLATES_EACH))[:, held]:
            verified = verify(protocol, group, (vectors @ vectors.T)[protocol.a, protocol.b], resampling, "at_most")
            rates.append(verified.section.rates[f"tar_at_far.{population.far}"])
        found.append([interval(rates[1]) or (np.nan,) * 2, difference_interval(*rates) or (np.nan,) * 2])
    (low, high), true = np.moveaxis(found, -1, 0), np.array([truth[1], truth[0] - truth[1]])
    return np.where(np.isnan(low), np.nan, (low <= true) & (true <= high)).mean(axis=0), (high - low).mean(axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--studies", type=int, default=300)
    parser.add_argument("--far", default="1e-2")
    parser.add_argument("--people", type=int, nargs="+", default=PEOPLE)
    options = parser.parse_args()
    print("Coverage % of the TAR / of the difference (their mean widths in points)\n")
    print("| Population | True TAR |", " | ".join(f"{people} people" for people in options.people), "|")
    print("|---" * (2 + len(options.people)) + "|")
    for name, traits in POPULATIONS.items():
        for tar in TARS:
            population = Population(*traits, options.far)
            population.set_tar(tar)
            truth = population.truth(20)
            found = (100 * np.ravel(coverage(population, truth, people, options.studies)) for people in options.people)
            cells = " | ".join("{:.1f} / {:.1f} ({:.1f} / {:.1f})".format(*numbers) for numbers in found)
            print(f"| {name} | {truth[1]:.4f} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
