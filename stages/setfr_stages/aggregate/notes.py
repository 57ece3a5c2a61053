"""What the user should know about a way of pooling on these embeddings."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from setfr.calibration.choice import FEWEST_PEOPLE, Choice
from setfr.calibration.strangers import UNRELATED, stranger_cosine
from setfr.datasets.people import TrainingPeople
from setfr.pooling.names import METHODS
from setfr_stages.aggregate.variant import Variant
from setfr_stages.storage.inputs import Inputs

_FACES_EACH = 256


@dataclass
class Embeddings:
    """Facts about a dataset's embeddings, each found when it is first asked for."""

    inputs: Inputs

    @cached_property
    def has_sets(self) -> bool:
        """Whether any template has several faces. If none has, no method's assumptions matter."""
        parts = self.inputs.extract.partitions()
        return any(part.members("template")["template"].is_duplicated().any() for part in parts)

    @cached_property
    def stranger_cosine(self) -> float | None:
        """Among a few faces of the first and the last partition."""
        parts, subject = self.inputs.extract.partitions(), self.inputs.index.templates("subject")["subject"]
        faces, people = [], []
        for members, embeddings in (part.read() for part in dict.fromkeys([parts[0], parts[-1]])):
            some = slice(None, None, -(-len(members) // _FACES_EACH))
            person = subject.rank("dense").gather(members["template"][some])
            faces.append(embeddings[some][person.is_not_null().to_numpy()])
            people.append(person.drop_nulls().to_numpy())
        return stranger_cosine(np.concatenate(faces), np.concatenate(people))


def warnings(variant: Variant, people: TrainingPeople, embeddings: Embeddings) -> list[str]:
    settings, scale, found = variant.settings, variant.scale, []
    trained = not people.templates.is_empty()
    if people.left_out and (settings.method == "auto" or settings.fitted_on_people or variant.plugin_fit):
        found.append(f"{people.overlap}, and were left out of the calibration. {people.way_out}")
    if settings.quality_file and settings.quality != "column":
        found.append(f"aggregate.quality_file is not read, since aggregate.quality is {settings.quality}, not column.")
    if _reads_lengths(variant) and not scale.varies:
        found.append(
            "The embeddings all have the same length, so aggregate.quality=norm gives every face quality 1. "
            "Supply unnormalised embeddings, or choose another quality source, such as aggregate.quality=fitted."
        )
    elif _reads_lengths(variant) and scale.hardly_varies and embeddings.has_sets:
        found.append(
            f"The embeddings' lengths hardly vary (by {scale.deviation / scale.mean:.1%}), so aggregate.quality=norm "
            "may weigh faces by noise. Try aggregate.quality=fitted"
            + ("." if trained else " with training people, or else aggregate.quality=detector.")
        )
    reads_cosines = settings.method in METHODS and METHODS[settings.method].cosines and not variant.whitening
    if reads_cosines and embeddings.has_sets and abs(cosine := embeddings.stranger_cosine or 0) > UNRELATED:
        without = "" if trained or settings.method == "auto" else " Without any, try aggregate.method=auto."
        found.append(
            f"Faces of different people have a mean cosine of {cosine:.2f}, and {settings.method} assumes about 0: "
            f"it takes any two faces for near repeats. Try aggregate.whiten=true, which needs training people.{without}"
        )
    return found


def remarks(variant: Variant, people: TrainingPeople) -> list[str]:
    if not (_reads_lengths(variant) and variant.scale.varies and people.offered.is_empty()):
        return []
    return [
        "There are no training people, so aggregate.quality=norm is scaled on the tested faces, and a template's "
        "vector depends on who else is tested. To avoid that, add training people or set aggregate.quality=relative."
    ]


def about_choice(choice: Choice) -> str:
    """What `auto` chose, on what evidence, and the runners-up."""
    if not choice.trials:
        return (
            f"auto chose: {choice.recipe}. To try other recipes it needs {FEWEST_PEOPLE} training people with two "
            f"photos or videos, and there are {choice.people}."
        )
    chosen, *others = sorted(choice.trials, key=lambda trial: (trial.recipe != choice.recipe, -trial.tar))
    unclear = " No gain over it is clear." if chosen is choice.trials[0] else ""
    return (
        f"auto chose: {chosen.recipe}, with a cross-validated TAR of {chosen.tar:.1%} on {choice.people:,} training "
        f"people.{unclear} Runners-up: {'; '.join(f'{trial.recipe} {trial.tar:.1%}' for trial in others)}."
    )


def _reads_lengths(variant: Variant) -> bool:
    return variant.settings.reads_quality and variant.quality == "norm"
