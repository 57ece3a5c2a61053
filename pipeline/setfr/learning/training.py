"""The training loop: identity cross-entropy on pooled instances of stored embeddings.

All that is random in a step follows from the seed and the step's number, so a run resumed from a
checkpoint ends with the same weights as one that never stopped.
"""

import json
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional

from setfr.errors import InputError
from setfr.learning.blocks import SetEncoder
from setfr.learning.classifier import Classifier
from setfr.learning.sampling import Instances, Integers, People, dynamic_size
from setfr.learning.scorers import Floats
from setfr.learning.validation import hold_out, instance_pairs, validation_loss

_CURVE_POINTS = 20
_SETUP, _EPOCH, _STEP = range(3)  # independent random streams


@dataclass(frozen=True)
class Recipe:
    """What to train and how; the fields follow those under `train` in the settings."""

    kind: str
    projection: int | None = None
    sizes: str = "fixed"
    instance_size: int = 15
    steps: int = 2000
    batch_size: int = 128
    learning_rate: float = 0.001
    anneal: bool = False
    """Whether the block's rate falls to zero in a straight line."""
    momentum: float = 0.9
    dropout: float = 0.1
    validation_share: float = 0.1
    keep: str = "lowest_loss"
    seed: int = 0


class Trainer:
    """Call `advance` until `step` reaches `recipe.steps`, then read `tensors` and `curve`.

    `curve` has rows of (step, mean training loss since the last row, validation loss or None).
    Seeds torch's global generator.
    """

    def __init__(self, people: People, instances: Instances, recipe: Recipe, device: str = "cpu") -> None:
        self.people, self.instances, self.recipe, self.device = people, instances, recipe, device
        random = self._random(_SETUP, 0)
        self.held_out = hold_out(people, recipe.validation_share, random)
        self.persons = np.setdiff1d(np.arange(len(people)), self.held_out)
        self._validation = None
        if len(self.held_out):
            rows = instance_pairs(people, self.held_out, recipe.instance_size, random)
            self._validation = self._faces(rows)

        torch.manual_seed(recipe.seed)
        self.model = SetEncoder(recipe.kind, people.faces.shape[1], recipe.projection).to(device)
        self._optimizer = torch.optim.RMSprop(
            self.model.parameters(), lr=recipe.learning_rate, momentum=recipe.momentum
        )
        self._classifier = Classifier(self._centres(), recipe.learning_rate, recipe.momentum)
        self.step = 0
        self.curve: list[tuple[int, float, float | None]] = []
        self._best = self._snapshot()
        self._epoch: tuple[int, Integers] = (-1, np.empty(0, dtype=np.int64))

    @property
    def kept_step(self) -> int:
        """The step with the lowest validation loss so far; the latest without validation, or if that is to be kept."""
        if self.recipe.keep == "last":
            return self.curve[-1][0]
        return min(self.curve, key=lambda row: (row[2] or 0.0, -row[0]))[0]

    @property
    def tensors(self) -> dict[str, Floats]:
        """The weights at `kept_step`, as `Scorer` takes them."""
        return {name: value.numpy() for name, value in self._best.items()}

    def advance(self) -> int:
        """Train up to the next point of the loss curve. Returns the number of steps taken."""
        stride = min(math.ceil(self.recipe.steps / _CURVE_POINTS), 500)
        count = min(stride, self.recipe.steps - self.step)
        loss = sum(self._train_step() for _ in range(count)) / count
        held = None if self._validation is None else validation_loss(self.model, self._validation)
        if not math.isfinite(loss + (held or 0)):
            raise InputError(f"Training diverged by step {self.step}. Lower train.learning_rate.")
        self.curve.append((self.step, loss, held))
        if self.kept_step == self.step:
            self._best = self._snapshot()
        return count

    def save(self, path: Path) -> None:
        """Write all that `load` needs to carry on from here."""
        groups = {"model": self.model.state_dict(), "best": self._best}
        groups["classifier"] = self._classifier.state
        for number, state in self._optimizer.state_dict()["state"].items():
            groups[f"optimizer{number}"] = state
        tensors = {
            f"{group}/{name}": value.cpu().contiguous()
            for group, values in groups.items()
            for name, value in values.items()
        }
        save_file(tensors, path, metadata={"curve": json.dumps(self.curve)})

    def load(self, path: Path) -> None:
        """Carry on from a checkpoint of the same people and recipe."""
        groups: dict[str, dict[str, Tensor]] = {}
        with safe_open(path, framework="pt") as file:
            self.curve = [tuple(row) for row in json.loads(file.metadata()["curve"])]
            for key in list(file.keys()):
                group, name = key.split("/")
                groups.setdefault(group, {})[name] = file.get_tensor(key).clone()
        self.step = self.curve[-1][0]
        self.model.load_state_dict(groups.pop("model"))
        self._best = groups.pop("best")
        for name, value in groups.pop("classifier").items():
            self._classifier.state[name].copy_(value)
        state = {int(group.removeprefix("optimizer")): values for group, values in groups.items()}
        self._optimizer.load_state_dict({**self._optimizer.state_dict(), "state": state})

    def _train_step(self) -> float:
        recipe = self.recipe
        random = self._random(_STEP, self.step)
        # For dropout inside the block. torch.manual_seed would cost a third of the step.
        seed = torch.default_generator.manual_seed if self.device == "cpu" else torch.cuda.manual_seed
        seed(int(random.integers(2**63)))
        size = recipe.instance_size
        if recipe.sizes == "dynamic":
            size = dynamic_size(size, random)
        labels = self._next_labels()
        faces = self._faces(self.instances.draw(self.persons[labels], size, random))
        if recipe.dropout:  # 16 random bits an entry: several times faster than torch's dropout on a CPU
            bits = random.bit_generator.random_raw(math.ceil(faces.numel() / 4)).view(np.uint16)[: faces.numel()]
            kept = (bits >= int(recipe.dropout * 2**16)).astype(np.float32)
            faces.mul_(torch.from_numpy(kept).view(faces.shape).to(self.device)).div_(1 - recipe.dropout)
        if recipe.anneal:
            self._optimizer.param_groups[0]["lr"] = recipe.learning_rate * (1 - self.step / recipe.steps)
        self._optimizer.zero_grad()
        loss = self._classifier.backward(self.model(faces), labels, random)
        self._optimizer.step()
        self.step += 1
        return loss

    def _next_labels(self) -> Integers:
        """This step's batch. An epoch holds each person once, and a batch may span several."""
        first = self.step * self.recipe.batch_size
        epochs, places = np.divmod(first + np.arange(self.recipe.batch_size), len(self.persons))
        labels = np.empty_like(places)
        for epoch in np.unique(epochs):
            if self._epoch[0] != epoch:
                self._epoch = (epoch, self._random(_EPOCH, epoch).permutation(len(self.persons)))
            labels[epochs == epoch] = self._epoch[1][places[epochs == epoch]]
        return labels

    @torch.no_grad()
    def _centres(self) -> Tensor:
        """Each person's mean face, with entries of about one.

        With many people each is seen only a few times, too few to learn a centre from noise.
        """
        means = np.empty((len(self.persons), self.people.faces.shape[1]), dtype=np.float32)
        for mean, person in zip(means, self.persons, strict=True):
            self.people.faces[self.people.rows(person)].mean(0, dtype=np.float32, out=mean)
        centres = functional.normalize(self.model.project(torch.from_numpy(means).to(self.device)))
        centres[~centres.any(1)] = 1 / math.sqrt(centres.shape[1])  # faces that cancel exactly
        return centres.mul_(math.sqrt(centres.shape[1]))

    def _faces(self, rows: Integers) -> Tensor:
        return torch.from_numpy(self.people.faces[rows]).to(self.device).float()

    def _snapshot(self) -> dict[str, Tensor]:
        return {name: value.cpu().clone() for name, value in self.model.state_dict().items()}

    def _random(self, stream: int, number: int) -> np.random.Generator:
        return np.random.default_rng([self.recipe.seed, stream, number])
