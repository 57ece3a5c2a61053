"""The stage graph: what each stage reads and writes, and the source that decides its result.

dvc.yaml says the same to DVC; a test holds the two together.
"""

from dataclasses import dataclass, field

SIDES = ("eval", "train")
_PER_SIDE = ("index", "detect", "align", "extract")

# Source that every stage's result depends on, then each stage's own, as globs from the packages' parents.
SHARED_CODE = ("setfr_stages/tables.py", "setfr_stages/store.py")
CODE = {
    "index": ("setfr_stages/index*", "setfr/datasets", "setfr/faces/video.py", "setfr/faces/kinds.py"),
    "detect": ("setfr_stages/detect*", "setfr/faces"),
    "align": ("setfr_stages/align*", "setfr/faces"),
    "extract": ("setfr_stages/extract*", "setfr/encoders", "setfr/faces"),
    "train": ("setfr_stages/train*", "setfr/learning", "setfr/burst", "setfr/datasets/people.py"),
    "aggregate": ("setfr_stages/aggregate*", "setfr/pooling", "setfr/burst", "setfr/learning", "setfr/datasets"),
    "evaluate": ("setfr_stages/evaluate*", "setfr/metrics", "setfr/datasets"),
    "report": ("setfr_stages/report*", "setfr_stages/summary.py", "setfr/faces", "setfr/pooling", "setfr/burst"),
}


@dataclass(frozen=True)
class Stage:
    """`inputs` maps the name a job knows an input by to its stage. `published` files are copied to reports/."""

    module: str
    folder: str
    inputs: dict[str, str] = field(default_factory=dict)
    published: tuple[str, ...] = ()


def _stages() -> dict[str, Stage]:
    stages = {
        f"{name}@{side}": Stage(name, f"data/{side}/{name}", {early: f"{early}@{side}" for early in _PER_SIDE[:place]})
        for place, name in enumerate(_PER_SIDE)
        for side in SIDES
    }
    inputs = {name: f"{name}@eval" for name in _PER_SIDE}
    inputs |= {"train_index": "index@train", "train_extract": "extract@train"}
    for name, folder, published in (
        ("train", "data/train_model", ("loss.csv",)),
        ("aggregate", "data/aggregate", ()),
        ("evaluate", "data/evaluate", ("metrics.json", "roc.csv", "cmc.csv")),
        ("report", "data/report", ("report.html",)),
    ):
        stages[name] = Stage(name, folder, inputs, published)
        inputs = inputs | {name: name}
    return stages


STAGES = _stages()
"""Every stage after `plan`, by its name in DVC, in an order in which they can run."""

OUTPUTS = ("plan", *(stage.folder for stage in STAGES.values()))
"""The folders that DVC empties before their stage runs."""
