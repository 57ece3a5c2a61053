"""The part of the train stage that needs torch: a run with progress and checkpoints."""

import dataclasses
import time
from pathlib import Path
from typing import Any

import polars as pl
import torch
from threadpoolctl import threadpool_limits

from setfr.errors import InputError
from setfr.learning.sampling import Instances, People, Sampler
from setfr.learning.scorers import Scorer, save_scorer
from setfr.learning.training import Recipe, Trainer
from setfr_stages.job import Job
from setfr_stages.progress import Progress, warn
from setfr_stages.tables import atomic, write_csv, write_json
from setfr_stages.train import WEIGHTS
from setfr_stages.train_data import open_people, training_rows

CHECKPOINT_SECONDS = 30.0


def train(job: Job, folder: Path) -> None:
    """Train into `folder`, carrying on from the checkpoint there if there is one."""
    device = _device(job.execution.device)
    rows = training_rows(job)
    checkpoint = folder / "checkpoint.safetensors"
    # One thread: the matrices are small, and sums then round alike however many cores there are.
    with threadpool_limits(1), open_people(rows, folder) as people:
        trainer = _trainer(people, job.plan, device)
        if checkpoint.exists():
            trainer.load(checkpoint)
        _finish(trainer, checkpoint)

    with atomic(folder / WEIGHTS) as partial:
        save_scorer(Scorer(trainer.recipe.kind, rows.dim, job.plan["encoder_hash"], trainer.tensors), partial)
    schema = {"step": pl.Int64, "loss": pl.Float64, "validation_loss": pl.Float64}
    write_csv(pl.DataFrame(trainer.curve, schema=schema, orient="row"), folder / "loss.csv")
    summary = {
        "learned": trainer.recipe.kind,
        "encoder_hash": job.plan["encoder_hash"],
        "faces": len(rows.table),
        "training_people": len(trainer.persons),
        "validation_people": len(trainer.held_out),
        "steps": trainer.step,
        "kept_step": trainer.kept_step,
        "device": device,
    }
    write_json(summary, folder / "train.json")
    checkpoint.unlink(missing_ok=True)


def _device(asked: str) -> str:
    if asked == "cpu":
        return "cpu"
    if torch.cuda.is_available():
        return "cuda"
    if asked == "cuda":
        raise InputError("The device is set to cuda, and torch finds no GPU to train on. Run `setfr-pipe doctor`.")
    return "cpu"


def _trainer(people: People, plan: dict[str, Any], device: str) -> Trainer:
    settings = plan["train"]
    values = {**settings, "kind": plan["learn"], "name": settings["sampling"], "lam": settings["lambda"]}
    sampler = Sampler(**{field.name: values[field.name] for field in dataclasses.fields(Sampler)})
    recipe = Recipe(**{field.name: values[field.name] for field in dataclasses.fields(Recipe)})
    if len(people) == len(people.faces):
        raise InputError("Every training subject has one face, so there is no pooling to learn. Give several each.")
    with Progress("train: sampling weights", len(people), "people") as progress:
        instances = Instances(people, sampler, progress.advance)
    trainer = Trainer(people, instances, recipe, device)
    if recipe.validation_share and not len(trainer.held_out):
        warn("Too few training people to hold any out. There is no validation, and the last step's weights are kept.")
    return trainer


def _finish(trainer: Trainer, checkpoint: Path) -> None:
    saved = time.monotonic()
    with Progress(f"train: {trainer.recipe.kind}", trainer.recipe.steps - trainer.step, "steps") as progress:
        while trainer.step < trainer.recipe.steps:
            progress.advance(trainer.advance())
            if time.monotonic() - saved >= CHECKPOINT_SECONDS:
                with atomic(checkpoint) as partial:
                    trainer.save(partial)
                saved = time.monotonic()
