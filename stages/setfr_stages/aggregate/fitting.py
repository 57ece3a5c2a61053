"""Fitting calibration on the training people, once for each set of them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from setfr.burst.arrays import Floats, row_lengths
from setfr.calibration import choice
from setfr.calibration.choice import Choice, Recipe, Trial
from setfr.calibration.fitted_quality import fit_quality
from setfr.calibration.sample import Sample, as_given, choose_faces, make_sample
from setfr.calibration.whitening import fit_whitening
from setfr.errors import InputError
from setfr.learning.scorers import Scorer
from setfr.pooling.apply import Templates
from setfr_stages.storage.calibration import FittedStore
from setfr_stages.storage.extract import ExtractFolder
from setfr_stages.storage.inputs import Inputs

QUALITY = "quality"


class Fitter:
    """Each method sees that something is in the `store`, and gives its name there. No face is read unless it is not.

    A network's projection comes before the whitening. The fitted quality reads embeddings as they are.
    """

    def __init__(self, store: FittedStore, inputs: Inputs, unrelated_ids: bool, scorer: Scorer | None) -> None:
        self.store, self._inputs, self._scorer = store, inputs, scorer
        self.people = inputs.training_people(unrelated_ids)

    @cached_property
    def sample(self) -> Sample:
        self._inputs.check_one_encoder()
        return make_sample(*_read(self._inputs.training_extract, self.people.templates))

    def require_people(self, setting: str) -> None:
        if self.people.templates.is_empty():
            overlap = f" {self.people.overlap}. {self.people.way_out}" if self.people.left_out else ""
            raise InputError(
                f"{setting} is fitted on training people, and there are none apart from the tested ones. "
                f"Mark rows with split=train in the manifest, or set train.dataset.{overlap}"
            )

    def whitening(self, kind: str) -> str:
        """Of `all` the training faces, `within` their people, or of the `tested` faces."""

        def fit() -> dict[str, Floats]:
            sample = self._projected(self._tested() if kind == "tested" else self.sample)
            return {"matrix": fit_whitening(sample.templates, sample.person if kind == "within" else None)}

        self.store.fit_once(name := f"whitening-{kind}", fit)
        return name

    def quality(self) -> str | None:
        """None if the training people do not allow one."""

        def fit() -> dict[str, Floats]:
            fitted = fit_quality(self.sample, fit_whitening(self.sample.templates))
            return fitted._asdict() if fitted else {}

        return QUALITY if self.store.fit_once(QUALITY, fit) else None

    def lookalikes(self, whitening: str) -> str:
        def fit() -> dict[str, Floats]:
            return {"vectors": choice.lookalikes(self._projected(self.sample), self.store.arrays(whitening)["matrix"])}

        self.store.fit_once(name := f"lookalikes-{whitening}", fit)
        return name

    def choice(self, recipes: Sequence[Recipe], source: str, quality: Callable[[Templates], Floats]) -> Choice:
        """`quality` gives that of the `source` to recipes that fit none."""

        def decide() -> Choice:
            templates = replace(self.sample.templates, quality=quality(self.sample.templates))
            return choice.choose(self._projected(replace(self.sample, templates=templates)), recipes)

        recipe, people, trials = self.store.decide_once([recipes, source], decide)
        return Choice(Recipe(*recipe), people, tuple(Trial(Recipe(*one), *rest) for one, *rest in trials))

    def _tested(self) -> Sample:
        """Each template stands for a person, so that no label is read."""
        tested = self._inputs.index.templates("template", "split").filter(split="test")
        return as_given(*_read(self._inputs.extract, tested.select("template", subject="template")))

    def _projected(self, sample: Sample) -> Sample:
        if self._scorer is None:
            return sample
        embeddings = sample.templates.embeddings
        lengths = row_lengths(embeddings)[:, None]
        projected = self._scorer.project(embeddings / lengths) * lengths
        return replace(sample, templates=replace(sample.templates, embeddings=projected))


def _read(embedded: ExtractFolder, templates: pl.DataFrame) -> tuple[pl.DataFrame, Floats]:
    faces = choose_faces(embedded.members("template", "face", "medium", "score"), templates)
    if faces.is_empty():
        raise InputError("aggregate: none of the faces to calibrate on has an embedding. Check the training data.")
    return faces, np.concatenate(list(embedded.embeddings(faces["place"].to_numpy())))
