"""Gathers the earlier stages' results and writes `report.html`."""

from typing import Any

import polars as pl

from setfr_stages.job import Job
from setfr_stages.report.burstiness import accuracy_chart, degree_chart
from setfr_stages.report.bursts import FACES_SHOWN, burstiest, most_reweighted, read_bursts
from setfr_stages.report.charts import COLOURS, cmc_chart, roc_chart
from setfr_stages.report.coverage import read_coverage
from setfr_stages.report.mistakes import read_mistakes
from setfr_stages.report.provenance import (
    dataset_name,
    encoder_name,
    method_name,
    sample_notes,
    settings_rows,
    stage_notes,
)
from setfr_stages.report.rendering import render
from setfr_stages.report.thumbnails import contact_sheet, read_thumbnails
from setfr_stages.summary import UNSUPPORTED, Metrics, headline, readings
from setfr_stages.tables import read_json, read_table

REWEIGHTED_SHOWN = 3
_PRECOMPUTED_KEYS = ("name", "path", "sha256", "hash", "model_id", "flip", "flip_appended")


def run(job: Job) -> None:
    """Write the report into `job.out`."""
    settings, encoder = job.plan["settings"], job.plan["encoder"]
    private = not job.plan["report"]["faces"]
    metrics = read_json(job.inputs["evaluate"] / "metrics.json")
    page = render(
        "report.html",
        title=f"{method_name(settings)} on {dataset_name(settings, private)}",
        private=private,
        notices=[encoder["notice"]] if encoder["notice"] else [],
        notes=_notes(job, metrics, private),
        encoder=encoder,
        encoder_name=encoder_name(encoder, private),
        aggregate=settings["aggregate"],
        settings=settings_rows(_settings_used(job), private),
        coverage=read_coverage(job),
        sheet=contact_sheet(job),
        **_accuracy(job, metrics),
        **_templates(job, metrics),
    )
    (job.out / "report.html").write_text(page, encoding="utf-8", errors="backslashreplace")


def _notes(job: Job, metrics: Metrics, private: bool) -> list[str]:
    dataset = [*stage_notes(job, "index"), *stage_notes(job, "extract")]
    if private:
        withheld = f" So are the notes on the data ({len(dataset)}), which may hold them." if dataset else ""
        dataset = [f"Faces, names and paths are left out of this copy.{withheld}"]
    return [*sample_notes(job), *dataset, *stage_notes(job, "aggregate"), *metrics["notes"]]


def _settings_used(job: Job) -> dict[str, Any]:
    """The settings with the encoder as resolved, less those that played no part."""
    encoder = {**job.plan["encoder"], "notice": None}
    settings = {**job.plan["settings"], "encoder": encoder}
    if encoder["name"] == "precomputed":
        settings["encoder"] = {key: encoder.get(key) for key in _PRECOMPUTED_KEYS}
        settings.pop("detect", None)
    if not read_json(job.inputs["train"] / "train.json")["learned"] and not settings["train"]["dataset"]:
        del settings["train"]
    return settings


def _accuracy(job: Job, metrics: Metrics) -> dict[str, Any]:
    def curve(name: str) -> dict[str, Any]:
        table = pl.read_csv(job.inputs["evaluate"] / f"{name}.csv")
        return {name.upper(): table.cast(pl.Float64).to_dict(as_series=False)}

    full = readings(metrics)
    verification, identification = headline(full, "1:1"), headline(full, "1:N")
    return {
        "metrics": metrics,
        "full": full,
        "subset": readings(metrics, subset=True),
        "headline": verification + identification[: 5 - len(verification)],
        "unsupported": UNSUPPORTED,
        "roc": roc_chart(curve("roc")),
        "cmc": cmc_chart(curve("cmc")),
    }


def _templates(job: Job, metrics: Metrics) -> dict[str, Any]:
    """The parts on burstiness and on errors, which share tables and pictures."""
    pooled = read_table(job.inputs["aggregate"] / "templates.parquet", ["template", "faces", "burst_degree"])
    templates = read_table(job.inputs["index"] / "templates.parquet").join(pooled, on="template", maintain_order="left")
    tested = templates.filter(pl.col("split") == "test")
    weights = read_table(job.inputs["aggregate"] / "faces.parquet", ["template", "face", "row", "quality", "weight"])
    details = read_json(job.inputs["evaluate"] / "details.json")
    count = job.plan["report"]["burstiest"]
    top = burstiest(tested, count)
    moved = most_reweighted(tested.join(top, on="template", how="anti"), weights, min(count, REWEIGHTED_SHOWN))
    bursts, mistakes = read_bursts(job, pl.concat([top, moved]), weights), read_mistakes(job, templates, weights)
    faces = [face["face"] for burst in bursts for group in burst.groups for face in group.shown]
    faces += [face for mistake in mistakes for face in (*mistake.a.shown, *mistake.b.shown)]
    empty = tested.filter(pl.col("faces") == 0)
    return {
        "details": details,
        "degrees": degree_chart(tested, metrics.get("bursty_subset", {}).get("lowest_degree")),
        "by_degree": accuracy_chart("Burst degree", details["by_burst_degree"], details["far"]),
        "by_size": accuracy_chart("Faces in the template", details["by_template_size"], details["far"]),
        "single_face": tested.filter(pl.col("faces") == 1).height,
        "empty_templates": empty["id"].to_list(),
        "bursts": bursts[: top.height],
        "reweighted": bursts[top.height :],
        "faces_shown": FACES_SHOWN,
        "colours": COLOURS,
        "mistakes": mistakes,
        "pictures": read_thumbnails(job, faces),
    }
