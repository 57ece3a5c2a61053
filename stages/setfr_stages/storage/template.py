"""What ships with the package: the files that a new workspace starts from, and the sample."""

import csv
from collections import defaultdict
from functools import cache
from pathlib import Path

SAMPLE = Path("data_manifests/sample")
SAMPLE_SETTINGS = "settings.yaml"


@cache
def template_root() -> Path:
    """The folder with dvc.yaml, conf/ and data_manifests/: inside a wheel, or the checkout of an editable install."""
    package = Path(__file__).resolve().parents[1]
    shipped = package / "workspace_template"
    return shipped if shipped.is_dir() else package.parent.parent


def is_borrowed(path: str | Path, workspace: Path) -> bool:
    """Whether a path from the workspace leads into the package's sample, which serves any that has no copy."""
    return Path(path).is_relative_to(SAMPLE) and not (workspace / SAMPLE).is_dir()


def sample_folder(workspace: Path) -> Path:
    return (template_root() if is_borrowed(SAMPLE, workspace) else workspace) / SAMPLE


def sample_photos() -> dict[str, list[Path]]:
    """Each person's plain photos, without the simulated bursts."""
    folder, photos = template_root() / SAMPLE, defaultdict(list)
    with (folder / "manifest.csv").open(encoding="utf-8", newline="") as manifest:
        for row in csv.DictReader(manifest):
            if "photo" in row["media"]:
                photos[row["subject"]].append(folder / row["path"])
    return dict(photos)
