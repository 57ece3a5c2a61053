"""Where the files that a new workspace starts from are."""

from pathlib import Path

from setfr_stages.storage.places import SAMPLE


def template_root() -> Path:
    """The folder with dvc.yaml, conf/ and data_manifests/: inside a wheel, or the checkout of an editable install."""
    package = Path(__file__).resolve().parents[1]
    shipped = package / "workspace_template"
    return shipped if shipped.is_dir() else package.parent.parent


def sample_manifest() -> Path:
    return template_root() / SAMPLE / "manifest.csv"
