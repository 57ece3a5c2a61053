"""What `report` stores beside the page of a run on the sample: its metrics and those of the baselines."""

from pathlib import Path

from setfr.evaluation.readings import Metrics, Reading, main_reading
from setfr_stages.storage.files import read_json, write_json

_FILE = "baselines.json"


def write_baselines(methods: dict[str, Metrics], folder: Path) -> None:
    write_json({"methods": methods}, folder / _FILE)


def read_baselines(folder: Path) -> dict[str, Reading]:
    """Each method's main rate, the run's own last. Empty for any other dataset."""
    methods = read_json(folder / _FILE)["methods"] if (folder / _FILE).is_file() else {}
    return {name: reading for name, metrics in methods.items() if (reading := main_reading(metrics))}
