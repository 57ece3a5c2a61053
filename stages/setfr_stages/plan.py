"""The `plan` stage: turn the settings into all that decides each stage's result.

Stages read their plan and never conf/, so an edit during a run cannot end up in a result's record.
"""

import hashlib
import os
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

import setfr
from setfr.datasets.files import input_digest
from setfr.errors import InputError
from setfr_stages.files import digest, file_sha256
from setfr_stages.graph import CODE, OUTPUTS, SHARED_CODE, STAGES
from setfr_stages.job import Execution
from setfr_stages.settings.dataset import DatasetSettings
from setfr_stages.settings.encoder import resolve_encoder
from setfr_stages.settings.load import Settings

Plans = dict[str, dict[str, Any]]
_PACKAGES = {"setfr": Path(setfr.__file__).parent, "setfr_stages": Path(__file__).parent}


def make_plans(settings: Settings, work: Path, digests: dict[str, str] | None = None) -> Plans:
    """A plan for each stage, and one for `execution`, which no stage depends on.

    Besides its settings a plan holds `code`, a fingerprint of the source it uses; `reads`, the hashes of
    the files it reads; `after`, the keys of its inputs; and `key`, a hash of all this.
    `digests` remembers the datasets' file listings from one call to the next.
    """
    planner = _Planner(settings, work, {} if digests is None else digests)
    bodies = planner.image_stages("eval") | planner.image_stages("train") | planner.pooling_stages()
    plans: Plans = {}
    for name, stage in STAGES.items():
        after = {source: plans[source]["key"] for source in stage.inputs.values()}
        plan = {"reads": {}, **bodies[name], "code": code_fingerprint(stage.module), "after": after}
        plans[name] = plan | {"key": digest(plan)}
    return plans | {"execution": asdict(_execution(settings))}


class _Planner:
    def __init__(self, settings: Settings, work: Path, digests: dict[str, str]) -> None:
        self.settings, self.work, self.digests = settings, work, digests
        self.sections = settings.model_dump(by_alias=True, mode="json", exclude={"compute", "dask"})
        self.images = settings.encoder.name != "precomputed"
        self.listings = {"eval": self._listing(settings.dataset), "train": self._listing(settings.train.dataset)}
        self.encoder = self._encoder(settings.encoder.path)

    def _listing(self, dataset: DatasetSettings | None) -> str | None:
        if dataset is None:
            return None
        options = dataset.model_dump(by_alias=True, mode="json")
        key = digest([options, self.images])
        if key not in self.digests:
            self.digests[key] = input_digest(options, self.images)
        return self.digests[key]

    def _encoder(self, path: str | None) -> dict[str, Any]:
        encoder = self.settings.encoder.model_copy(update={"path": path})
        return resolve_encoder(encoder, self.settings.dataset.name == "sample", self._sha256)

    def _sha256(self, path: Path) -> str:
        if any(path.is_relative_to(self.work.parent / folder) for folder in OUTPUTS):
            raise InputError(
                f"{path} is an output of this workspace, which a run replaces. Name a copy kept elsewhere."
            )
        return file_sha256(path, self.work)

    def _reads(self, *paths: str | None) -> dict[str, str]:
        return {str(path): self._sha256(Path(path)) for path in paths if path}

    def _training_encoder(self) -> dict[str, Any]:
        if self.images:
            return self.encoder
        if not self.settings.train.encoder_path:
            raise InputError(
                "train.dataset is set and encoder=precomputed, so the training embeddings are needed too. "
                "Set train.encoder_path to their file."
            )
        return self._encoder(self.settings.train.encoder_path)

    def image_stages(self, side: str) -> Plans:
        dataset = self.sections["dataset"] if side == "eval" else self.sections["train"]["dataset"]
        index = {"dataset": dataset, "side": side, "images": self.images, "files": self.listings[side]}
        if dataset is None:
            idle = {f"{name}@{side}": {"idle": True} for name in ("detect", "align", "extract")}
            return {f"index@{side}": index | {"images": False}, **idle}
        encoder = self.encoder if side == "eval" else self._training_encoder()
        source = {"aligned": dataset["aligned"], "images": self.images}
        return {
            f"index@{side}": index,
            f"detect@{side}": {"detect": self.sections["detect"], **source},
            f"align@{side}": {"crop": encoder["crop"], **source},
            f"extract@{side}": {
                "encoder": encoder,
                "max_failures": self.settings.detect.max_failures,
                "reads": {encoder["path"]: encoder["sha256"], **encoder["weight_files"]},
            },
        }

    def pooling_stages(self) -> Plans:
        settings, sections = self.settings, self.sections
        learn = settings.aggregate.learn
        weights = self._reads(settings.train.weights if learn else None)
        plugin = settings.aggregate.plugin
        aggregate_files = self._reads(str(plugin[0]) if plugin else None, settings.aggregate.quality_file)
        return {
            "train": {
                "train": sections["train"],
                "learn": learn,
                "encoder_hash": self.encoder["hash"],
                "separate": settings.train.dataset is not None,
                "weights_sha256": next(iter(weights.values()), None),
                "reads": weights,
            },
            "aggregate": {"aggregate": sections["aggregate"], "files": aggregate_files, "reads": aggregate_files},
            "evaluate": {"evaluate": sections["evaluate"], "reads": self._reads(settings.evaluate.subset_file)},
            "report": {"report": sections["report"], "settings": sections, "encoder": self.encoder},
        }


def _execution(settings: Settings) -> Execution:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    compute: dict[str, Any] = settings.compute.model_dump() | {"workers": settings.compute.workers or cores}
    return Execution(**compute, scheduler=settings.dask.scheduler)


def code_files(module: str) -> list[Path]:
    """The source files and page templates that a stage's result depends on."""
    found = []
    for pattern in (*SHARED_CODE, *CODE[module]):
        package, _, inside = pattern.partition("/")
        for match in sorted(_PACKAGES[package].glob(inside)):
            found += sorted(match.rglob("*")) if match.is_dir() else [match]
    return [file for file in found if file.is_file() and "__pycache__" not in file.parts]


@cache
def code_fingerprint(module: str) -> str:
    return digest([hashlib.sha256(file.read_bytes()).hexdigest() for file in code_files(module)])
