"""The train stage: pooling weights and their loss curve.

With nothing to learn, with `train.weights`, and when these settings and embeddings were trained on
before, it only copies files and never imports torch.
"""

import shutil
from pathlib import Path

from setfr.errors import InputError
from setfr_stages.files import read_json, write_json
from setfr_stages.job import Job

WEIGHTS = "weights.safetensors"
LOSS_HEADER = "step,loss,validation_loss\n"


def run(job: Job) -> None:
    """Write train.json and loss.csv, and weights.safetensors if the method needs weights."""
    if job.plan["learn"] in (None, "auto"):
        write_json({"learned": None}, job.out / "train.json")
        (job.out / "loss.csv").write_text(LOSS_HEADER)
    elif job.plan["train"]["weights"]:
        _reuse(Path(job.plan["train"]["weights"]), job)
    else:
        kept = job.work / "train" / job.key
        if not (kept / "train.json").exists():  # written last
            from setfr_stages.train_loop import train

            kept.mkdir(parents=True, exist_ok=True)
            train(job, kept)
        for name in (WEIGHTS, "loss.csv", "train.json"):
            shutil.copyfile(kept / name, job.out / name)


def _reuse(path: Path, job: Job) -> None:
    from setfr.learning.scorers import load_scorer

    scorer = load_scorer(path, job.plan["encoder_hash"])
    if scorer.kind != job.plan["learn"]:
        raise InputError(
            f"{path}: holds {scorer.kind} weights, and the aggregate settings need {job.plan['learn']}. "
            "Change aggregate.method or aggregate.quality, or set train.weights=null to train."
        )
    dim = read_json(job.inputs["extract"] / "extract.json")["dim"]
    if scorer.dim != dim:
        raise InputError(
            f"{path}: was trained on embeddings of length {scorer.dim}, and these have length {dim}. "
            "Use the encoder it was trained for, or set train.weights=null to train."
        )
    shutil.copyfile(path, job.out / WEIGHTS)
    (job.out / "loss.csv").write_text(LOSS_HEADER)
    summary = {"learned": scorer.kind, "encoder_hash": scorer.encoder_hash}
    write_json({**summary, "reused_sha256": job.plan["weights_sha256"]}, job.out / "train.json")
