"""`setfr-pipe doctor`: check what a run needs, and print the fix for what is wrong."""

from collections.abc import Callable
from pathlib import Path

from setfr.errors import InputError
from setfr.hardware import SEE_DOCTOR
from setfr_stages.cli.doctor.detector import check_detector
from setfr_stages.cli.doctor.finding import Finding, Findings
from setfr_stages.cli.doctor.machine import check_gpu, check_runtime
from setfr_stages.cli.doctor.study import check_dataset, check_model
from setfr_stages.settings.encoder import PRECOMPUTED
from setfr_stages.settings.load import load_settings


def doctor(workspace: Path) -> bool:
    """Print a line for each check, and say whether a run can go ahead. Nothing in `workspace` is changed."""
    fine = _show("runtime", check_runtime) & _show("gpu", check_gpu)
    try:
        settings = load_settings(workspace)
    except (InputError, OSError) as error:
        _print("settings", Finding("FAIL", str(error)))
        return False
    sides = [("dataset", settings.dataset, settings.encoder.path)]
    if settings.train.dataset:
        sides.append(("train.dataset", settings.train.dataset, settings.train.encoder_path))
    for topic, dataset, embeddings in sides:
        fine &= _show(topic, check_dataset, settings, dataset, embeddings)
    if settings.encoder.name != PRECOMPUTED:
        if not all(dataset.aligned for _, dataset, _ in sides):
            fine &= _show("detector", check_detector, settings, workspace)
        fine &= _show("encoder", check_model, settings)
    print("Ready to run." if fine else "Mend what is marked FAIL, then run `setfr-pipe doctor` again.")
    return fine


def _show(topic: str, check: Callable[..., Findings], *arguments: object) -> bool:
    fine = True
    try:
        for finding in check(*arguments):
            _print(topic, finding)
            fine &= finding.level != "FAIL"
    except (InputError, OSError, ImportError) as error:  # One broken part must not hide the others.
        _print(topic, Finding("FAIL", str(error)))
        return False
    return fine


def _print(topic: str, finding: Finding) -> None:
    text = finding.text.replace(SEE_DOCTOR, "").replace("\n", "\n" + " " * 20)  # The `gpu` lines have that fix.
    print(f"{finding.level:<5} {topic:<13} {text}", flush=True)
