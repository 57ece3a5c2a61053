"""Turning the settings into a plan for each stage."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from setfr.datasets.files import input_digest
from setfr.errors import InputError
from setfr.hardware import core_count
from setfr_stages.engine.encoder import resolve_encoder
from setfr_stages.engine.graph import OUTPUTS, STAGES
from setfr_stages.engine.job import Execution
from setfr_stages.engine.plans import (
    AggregatePlan,
    AlignPlan,
    DetectPlan,
    EvaluatePlan,
    ExtractPlan,
    IdlePlan,
    IndexPlan,
    Plan,
    ReportPlan,
    ResolvedEncoder,
    TrainPlan,
)
from setfr_stages.engine.source import fingerprint
from setfr_stages.settings.dataset import DatasetSettings
from setfr_stages.settings.encoder import PRECOMPUTED
from setfr_stages.settings.sections import Settings, Study
from setfr_stages.storage import first_release
from setfr_stages.storage.hashes import digest, file_sha256
from setfr_stages.storage.places import WORK


@dataclass(frozen=True)
class Plans:
    """A plan for each stage, and the way to run them, on which no stage depends."""

    stages: dict[str, Plan]
    execution: Execution

    def as_json(self) -> dict[str, Any]:
        return {name: plan.as_json() for name, plan in self.stages.items()} | {"execution": asdict(self.execution)}


class Planner:
    """Plans any number of settings for one workspace, and looks at each dataset's files once."""

    def __init__(self, workspace: Path) -> None:
        self.workspace = workspace
        self._listings: dict[tuple[DatasetSettings, bool], str] = {}
        first_release.keep_training_inputs(workspace)

    def plan(self, settings: Settings) -> Plans:
        indexes = {
            "eval": self._index(settings.dataset, "eval", settings),
            "train": self._index(settings.train.dataset, "train", settings),
        }
        encoder = self._encoder(settings, settings.encoder.path)
        bodies = self._image_stages(indexes["eval"], encoder, settings)
        bodies |= self._image_stages(indexes["train"], self._training_encoder(settings, encoder), settings)
        bodies |= self._pooling_stages(encoder, settings)
        plans: dict[str, Plan] = {}
        for name, stage in STAGES.items():
            after = {source: plans[source].key for source in stage.inputs.values()}
            plan = bodies[name].model_copy(update={"code": fingerprint(stage.module), "after": after})
            plans[name] = plan.model_copy(update={"key": digest(plan.as_json())})
        compute: dict[str, Any] = settings.compute.model_dump() | {"workers": settings.compute.workers or core_count()}
        return Plans(plans, Execution(**compute, scheduler=settings.dask.scheduler))

    def _index(self, dataset: DatasetSettings | None, side: str, settings: Settings) -> IndexPlan:
        if dataset is None:
            return IndexPlan(dataset=None, side=side, images=False)
        images = settings.encoder.name != PRECOMPUTED
        if (dataset, images) not in self._listings:
            self._listings[dataset, images] = input_digest(dataset.source(images))
        return IndexPlan(dataset=dataset, side=side, images=images, files=self._listings[dataset, images])

    def _image_stages(self, index: IndexPlan, encoder: ResolvedEncoder, settings: Settings) -> dict[str, Plan]:
        plans: dict[str, Plan] = dict.fromkeys(("detect", "align", "extract"), IdlePlan())
        if index.dataset:
            aligned, images = index.dataset.aligned, index.images
            plans = {
                "detect": DetectPlan(detect=settings.detect, aligned=aligned, images=images),
                "align": AlignPlan(crop=encoder.crop, aligned=aligned, images=images),
                "extract": ExtractPlan(encoder=encoder, max_failures=settings.detect.max_failures, reads=encoder.files),
            }
        return {f"{name}@{index.side}": plan for name, plan in {"index": index, **plans}.items()}

    def _pooling_stages(self, encoder: ResolvedEncoder, settings: Settings) -> dict[str, Plan]:
        train, aggregate = settings.train, settings.aggregate
        weights = self._reads(train.weights if aggregate.learn else None)
        files = self._reads(aggregate.plugin and aggregate.plugin[0], aggregate.quality_file)
        study = Study(**{name: getattr(settings, name) for name in Study.model_fields})
        return {
            "train": TrainPlan(train=train, learn=aggregate.learn, encoder_hash=encoder.hash, reads=weights),
            "aggregate": AggregatePlan(aggregate=aggregate, unrelated_ids=train.unrelated_ids, reads=files),
            "evaluate": EvaluatePlan(evaluate=settings.evaluate, reads=self._reads(settings.evaluate.subset_file)),
            "report": ReportPlan(report=settings.report, settings=study, encoder=encoder),
        }

    def _encoder(self, settings: Settings, path: str | None) -> ResolvedEncoder:
        encoder = settings.encoder.model_copy(update={"path": path})
        return resolve_encoder(encoder, settings.dataset.name == "sample", self._sha256)

    def _training_encoder(self, settings: Settings, encoder: ResolvedEncoder) -> ResolvedEncoder:
        if not (settings.train.dataset and encoder.precomputed):
            return encoder
        if not settings.train.encoder_path:
            raise InputError(
                "train.dataset is set and encoder=precomputed, so the training embeddings are needed too. "
                "Set train.encoder_path to their file."
            )
        return self._encoder(settings, settings.train.encoder_path)

    def _reads(self, *paths: str | None) -> dict[str, str]:
        return {path: self._sha256(Path(path)) for path in paths if path}

    def _sha256(self, path: Path) -> str:
        if any(path.is_relative_to(self.workspace / folder) for folder in OUTPUTS):
            raise InputError(
                f"{path} is an output of this workspace, which a run replaces. Name a copy kept elsewhere."
            )
        return file_sha256(path, self.workspace / WORK)
