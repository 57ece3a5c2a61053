from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional

from setfr.learning.blocks import BLOCKS
from setfr.learning.classifier import Classifier
from setfr.learning.sampling import Instances, Sampler
from setfr.learning.scorers import Scorer
from setfr.learning.training import Recipe, Trainer

pytestmark = pytest.mark.usefixtures("one_seeded_thread")


def start(people, recipe):
    return Trainer(people, Instances(people, Sampler()), recipe)


def finish(trainer):
    while trainer.step < trainer.recipe.steps:
        trainer.advance()
    return trainer


@pytest.mark.parametrize("kind", BLOCKS)
def test_training_learns_to_ignore_noise_on_new_people(kind, make_people):
    trainer = finish(start(make_people(200), Recipe(kind, steps=100, batch_size=32, validation_share=0.2)))
    weights = Scorer(kind, 16, "", trainer.tensors).weights(make_people(seed=1).faces.reshape(-1, 12, 16))
    assert weights[:, ::2].mean() > 1.5 * weights[:, 1::2].mean()
    assert min(row[2] for row in trainer.curve) < trainer.curve[0][2]


@pytest.mark.parametrize("kind", ["mcn", "wfpn"])
def test_a_resumed_run_equals_an_unbroken_one(kind, make_people, tmp_path):
    people, recipe = make_people(), Recipe(kind, projection=8, sizes="dynamic", steps=8, batch_size=16)
    whole = finish(start(people, recipe))
    broken = start(people, recipe)
    for _ in range(3):
        broken.advance()
    broken.save(tmp_path / "checkpoint")
    resumed = start(people, recipe)
    resumed.load(tmp_path / "checkpoint")
    assert finish(resumed).curve == whole.curve
    np.testing.assert_equal(resumed.tensors, whole.tensors)
    assert finish(start(people, replace(recipe, seed=1))).curve != whole.curve


def test_held_out_faces_never_reach_the_training_loss(make_people):
    people, recipe = make_people(), Recipe("attention", steps=6)
    first = finish(start(people, recipe))
    for person in first.held_out:
        people.faces[people.rows(person)] = people.faces[:12]
    second = finish(start(people, recipe))
    assert [row[1] for row in first.curve] == [row[1] for row in second.curve]
    assert [row[2] for row in first.curve] != [row[2] for row in second.curve]


@pytest.mark.parametrize(("keep", "step"), [("lowest_loss", 2), ("last", 3)])
def test_the_weights_kept(make_people, monkeypatch, keep, step):
    losses = iter([3.0, 1.0, 2.0])
    monkeypatch.setattr("setfr.learning.training.validation_loss", lambda *_: next(losses))
    trainer, queries = start(make_people(), Recipe("attention", steps=3, keep=keep)), []
    for _ in range(3):
        trainer.advance()
        queries.append(trainer.model.block.query.tolist())
    assert trainer.kept_step == step
    assert trainer.tensors["block.query"].tolist() == queries[step - 1] and queries[1] != queries[2]


def test_the_classifier_steps_as_torch_rmsprop_does():
    reference = torch.randn(5, 4, requires_grad=True)
    classifier = Classifier(reference.detach().clone(), 0.001, 0.9)
    optimizer = torch.optim.RMSprop([reference], lr=0.001, momentum=0.9)
    labels = np.array([0, 3, 3])
    for _ in range(4):
        pooled = functional.normalize(torch.randn(3, 4))
        optimizer.zero_grad()
        loss = functional.cross_entropy(16 * pooled @ functional.normalize(reference).T, torch.tensor(labels))
        loss.backward()
        optimizer.step()
        assert classifier.backward(pooled, labels, np.random.default_rng(0)) == pytest.approx(loss.item(), rel=1e-4)
    torch.testing.assert_close(classifier.state["centres"], reference.detach(), atol=1e-4, rtol=0)


def test_a_large_classifier_touches_only_a_sample_that_includes_the_batch():
    centres, labels = torch.eye(100), np.array([99, 7, 50])
    classifier = Classifier(centres.clone(), 0.001, 0.9, per_step=10)
    assert classifier.backward(centres[labels], labels, np.random.default_rng(0)) < 1e-5
    moved = set(np.flatnonzero((classifier.state["centres"] != centres).any(1)))
    assert set(labels) < moved and len(moved) <= 10
