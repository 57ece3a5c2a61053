"""Where things are in a workspace. Paths start at its root."""

from pathlib import Path

DVC_FILE = Path("dvc.yaml")
PARAMS = Path("conf/params.yaml")
SAMPLE = Path("data_manifests/sample")
PLANS = Path("plan")
REPORTS = Path("reports")
WORK = Path(".work")
LOCK = WORK / "lock"
PLANNED = WORK / "planned.json"
VARIANTS = WORK / "variants"

METRICS, ROC, CMC, LOSS, REPORT = "metrics.json", "roc.csv", "cmc.csv", "loss.csv", "report.html"
PUBLISHED = {"train": (LOSS,), "evaluate": (METRICS, ROC, CMC), "report": (REPORT,)}
"""The files of a stage's folder that are copied to `REPORTS`."""


def plan_file(name: str) -> Path:
    return PLANS / f"{name}.json"


def stage_folder(name: str) -> Path:
    """The output of a stage, by its name in DVC."""
    stage, _, side = name.partition("@")
    return Path("data", side, "train_model" if stage == "train" else stage)


def variant_folder(name: str, key: str) -> Path:
    """The output of a stage under settings that are not the workspace's own."""
    return VARIANTS / f"{name}-{key}"


def comparison_file(command: str, suffix: str) -> Path:
    """What `compare` or `sweep` writes."""
    return REPORTS / command / f"{command}{suffix}"
