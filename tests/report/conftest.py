"""The earlier stages' outputs for four small templates, written by hand."""

from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from PIL import Image

from setfr_stages.job import Job
from setfr_stages.settings.aggregate import AggregateSettings
from setfr_stages.settings.report import ReportSettings
from setfr_stages.tables import vectors_column, write_json, write_table

HOSTILE = '<script>alert("Zoë\'s $x")</script>'


@pytest.fixture
def hostile():
    return HOSTILE


@pytest.fixture
def metrics():
    verification = {
        "genuine_pairs": 40,
        "impostor_pairs": 5000,
        "tar_at_far": {"1e-1": 0.975, "1e-2": 0.9, "1e-3": 0.8125, "1e-4": 0.5},
        "threshold": {"1e-1": 0.1, "1e-2": 0.2, "1e-3": 0.3, "1e-4": None},
        "achieved_far": {"1e-1": 0.1, "1e-2": 0.01, "1e-3": 0.001, "1e-4": 0.0},
        "unsupported": ["1e-4"],
        "eer": 0.05,
        "auc": 0.99,
    }
    searches = {"mated_probes": 30, "non_mated_probes": 20, "rank": {"1": 0.7, "10": 1.0, "5": 0.9}}
    return {
        "far_rule": "at_most",
        "matching": "pooled",
        "verification": verification,
        "identification": {**searches, "tpir_at_fpir": {"1e-1": 0.6}, "unsupported": ["1e-1"], "galleries": {"G": {}}},
        "bursty_subset": {"templates": 1, "lowest_degree": 0.6, "tar_at_far": {"1e-3": 0.25}, "unsupported": ["1e-3"]},
        "coverage": {"faces": 8, "usable_faces": 6, "templates": 4, "failed_templates": 1, "subjects": 3},
        "intervals": {"verification.tar_at_far.1e-3": [0.75, 0.875]},
        "notes": [],
    }


@pytest.fixture
def job(tmp_path, metrics):
    """Template 0 is three copies of a face and one other, 1 and 2 have one face each, and 3 has lost both."""
    stages = ("index", "detect", "align", "extract", "train", "aggregate", "evaluate")
    inputs = {stage: tmp_path / stage for stage in stages}
    root = tmp_path / "secret_root"
    _write_faces(inputs, root)
    _write_templates(inputs)
    write_json({"learned": None}, inputs["train"] / "train.json")
    _write_evaluation(inputs["evaluate"], metrics)
    (tmp_path / "out").mkdir()
    encoder = {
        "name": "onnx",
        "path": "/secret_models/secret.onnx",
        "sha256": "ab" * 32,
        "weight_files": {"/secret_models/model.data": "cd" * 32},
        "notice": "This is no face model.",
    }
    settings = {
        "dataset": {"name": "folder", "root": str(root)},
        "train": {"dataset": None},
        "aggregate": AggregateSettings().model_dump(by_alias=True),
    }
    plan = {"report": ReportSettings().model_dump(), "settings": settings, "encoder": encoder}
    return Job(plan, tmp_path / "out", inputs, tmp_path / "work")


def _write_faces(inputs, root: Path):
    root.mkdir()
    paths = [f"secret_{face}.png" for face in range(6)] + [f"{HOSTILE}.jpg", "secret_cut.jpg"]
    noise = np.random.default_rng(0).integers(0, 256, (6, 112, 112, 3), np.uint8)
    for path, pixels in zip(paths[:6], noise, strict=True):
        Image.fromarray(pixels).save(root / path)
    faces = pl.DataFrame({"face": pl.Series(range(8), dtype=pl.Int32)})
    write_json({"root": str(root), "notes": [f"secret note on {HOSTILE}"]}, inputs["index"] / "index.json")
    files = faces.with_columns(path=pl.Series(paths), frame=pl.lit(None, pl.Int32))
    write_table(files, inputs["index"] / "faces.parquet")
    detected = faces.with_columns(
        status=pl.Series(["detected"] * 5 + ["box_fallback", "no_face", "detected"]),
        usable=pl.col("face") != 6,
        detail=pl.lit(""),
    )
    write_table(detected, inputs["detect"] / "faces.parquet")
    lost = faces.tail(1).with_columns(status=pl.lit("unreadable"), detail=pl.lit("secret_cut.jpg is truncated"))
    write_table(lost, inputs["extract"] / "failures.parquet")
    identity = {f"m{i}": pl.lit(value, pl.Float64) for i, value in enumerate([1, 0, 0, 0, 1, 0])}
    write_table(faces.with_columns(**identity), inputs["align"] / "faces.parquet")
    write_json({"size": 112, "kind": "five_point"}, inputs["align"] / "align.json")
    Image.fromarray(np.hstack(noise)).save(inputs["align"] / "contact_sheet.jpg")


def _write_templates(inputs):
    numbers = pl.DataFrame({"template": pl.Series(range(4), dtype=pl.Int32)})
    templates = numbers.with_columns(
        id=pl.Series([HOSTILE, "secret_b", "secret_c", "secret_d"]),
        subject=pl.Series(["secret_ann", "secret_ann", HOSTILE, "secret_cy"]),
        split=pl.lit("test"),
    )
    write_table(templates, inputs["index"] / "templates.parquet")
    members = pl.DataFrame({"template": [0, 0, 0, 0, 1, 2], "face": range(6), "row": range(6)}).cast(pl.Int32)
    embeddings = 20 * np.eye(4)[[0, 0, 0, 1, 2, 3]]
    table: pa.Table = members.to_arrow().append_column("embedding", vectors_column(embeddings))
    write_table(table.slice(0, 4), inputs["extract"] / "part-00000.parquet")
    write_table(table.slice(4), inputs["extract"] / "part-00001.parquet")
    pooled = numbers.with_columns(faces=pl.Series([4, 1, 1, 0]), burst_degree=pl.Series([0.625, 1, 1, None]))
    write_table(pooled, inputs["aggregate"] / "templates.parquet")
    weights = members.with_columns(
        quality=pl.Series([0.2, 0.2, 0.2, 0.8, 1, 1]), weight=pl.Series([0.1, 0.1, 0.1, 0.7, 1, 1])
    )
    write_table(weights, inputs["aggregate"] / "faces.parquet")
    write_json({"notes": ["All lengths are equal."]}, inputs["aggregate"] / "aggregate.json")
    write_json({"notes": ["BGR separates better."]}, inputs["extract"] / "extract.json")


def _write_evaluation(folder: Path, metrics):
    write_json(metrics, folder / "metrics.json")
    row = {"label": "2–3", "genuine_pairs": 40, "tar": 0.9, "probes": 0, "rank_1": None}
    write_json({"far": "1e-2", "by_burst_degree": [row], "by_template_size": [row]}, folder / "details.json")
    (folder / "roc.csv").write_text("far,tar\n0.001,0.8125\n0.01,0.9\n1,1\n")
    (folder / "cmc.csv").write_text("rank,rate\n1,0.7\n2,0.8\n")
    errors = {
        "kind": ["false_accept", "false_accept", "false_reject"],
        "a": [0, 1, 0],
        "b": [2, 2, 1],
        "score": [0.456, 0.123, 0.011],
        "wrong": [True, False, True],
    }
    write_table(pl.DataFrame(errors), folder / "errors.parquet")
