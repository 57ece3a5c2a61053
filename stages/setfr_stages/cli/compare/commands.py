"""Runs the variants on stored embeddings and writes their tables and page."""

from pathlib import Path

from markupsafe import Markup

from setfr.evaluation.readings import Metrics
from setfr.pooling.names import METHODS
from setfr_stages.cli.compare import formats
from setfr_stages.cli.compare.arguments import Sweep, Variant, parse_comparison, parse_sweep
from setfr_stages.cli.compare.plots import sweep_chart
from setfr_stages.cli.compare.results import Comparison
from setfr_stages.cli.stage import stages
from setfr_stages.engine.lock import locked
from setfr_stages.engine.plans import ReportPlan
from setfr_stages.engine.reads import changed
from setfr_stages.engine.variants import prepare
from setfr_stages.evaluate import evaluate_many
from setfr_stages.report.charts import cmc_chart, roc_chart
from setfr_stages.report.provenance import dataset_name, sample_notes, settings_rows
from setfr_stages.report.rendering import render
from setfr_stages.storage.files import write_text
from setfr_stages.storage.places import comparison_file
from setfr_stages.storage.tables import write_csv


def compare(workspace: Path, variants: list[str], baseline: str | None = None) -> None:
    """Print the variants' tables, and write them to `reports/compare/`."""
    parsed, position = parse_comparison(variants, baseline, METHODS)
    _run(workspace, parsed, position, None)


def sweep(workspace: Path, arguments: list[str]) -> None:
    """The same over one setting's values, the first being the baseline, into `reports/sweep/`."""
    parsed = parse_sweep(arguments)
    _run(workspace, parsed.variants, 0, parsed)


def _run(workspace: Path, variants: list[Variant], baseline: int, swept: Sweep | None) -> None:
    command = "sweep" if swept else "compare"
    with locked(workspace):
        prepared = prepare(workspace, [list(variant.overrides) for variant in variants], stages)
        keys = [job.key for job, _ in prepared]
        metrics = evaluate_many([job for job, _ in prepared], baseline)
        if keys != [job.key for job, _ in prepared]:  # `dvc checkout`, for one, does not ask for our lock.
            raise changed("An earlier stage's result")
        notices = [about.notices for _, about in prepared]
        notes = [
            [*sample_notes(about.settings), *job.inputs.index.notes, *job.inputs.aggregate.notes, *result["notes"]]
            for (job, about), result in zip(prepared, metrics, strict=True)
        ]
        remarks = _attributed(variants, notes) + _unchanged(variants, metrics, baseline)
        comparison = Comparison(variants, metrics, baseline, _attributed(variants, notices), remarks)
        plots = {table.title: sweep_chart(swept, table) for table in comparison.tables(brief=True)} if swept else {}
        texts = {
            ".html": _page(comparison, [about for _, about in prepared], swept, plots),
            ".md": formats.as_markdown(comparison),
            ".tex": formats.as_latex(comparison),
        }
        if plots:
            texts[".svg"] = next(iter(plots.values()))
        (workspace / comparison_file(command, ".svg")).unlink(missing_ok=True)
        write_csv(formats.as_frame(comparison), workspace / comparison_file(command, ".csv"))
        for suffix, text in texts.items():
            write_text(text, workspace / comparison_file(command, suffix))
    print(formats.as_text(comparison))
    print(f"\nReport: {workspace / comparison_file(command, '.html')} (also .csv, {', '.join(list(texts)[1:])})")


def _page(comparison: Comparison, plans: list[ReportPlan], swept: Sweep | None, plots: dict[str, Markup]) -> Markup:
    settings = plans[comparison.baseline].settings
    curves = {}
    for name, chart in (("roc", roc_chart), ("cmc", cmc_chart)):
        lines = {v.name: m["curves"][name] for v, m in zip(comparison.variants, comparison.metrics, strict=True)}
        if drawn := chart(lines, ordered=swept is not None):
            curves[name.upper()] = drawn
    return render(
        "compare.html",
        title=f"{f'Sweep of {swept.key}' if swept else 'Comparison'} on {dataset_name(settings)}",
        notices=comparison.notices,
        notes=comparison.notes,
        comparison=comparison,
        tables=comparison.tables(),
        subset_size=comparison.metrics[comparison.baseline].get("bursty_subset", {}).get("templates"),
        plots=plots,
        curves=curves,
        plans=plans,
        settings=settings_rows(settings.as_json()),
    )


def _attributed(variants: list[Variant], texts: list[list[str]]) -> list[str]:
    """Each distinct text once, after the names of its variants unless it holds for all."""
    lines = []
    for text in dict.fromkeys(text for own in texts for text in own if text):
        names = [variant.name for variant, own in zip(variants, texts, strict=True) if text in own]
        lines.append(text if len(names) == len(variants) else f"{', '.join(names)}: {text}")
    return lines


def _unchanged(variants: list[Variant], metrics: list[Metrics], baseline: int) -> list[str]:
    """A note on variants that change nothing, as a sweep of λ does under `mean`."""

    def outcome(result: Metrics) -> object:
        return result.get("verification"), result.get("identification")

    base = outcome(metrics[baseline])
    names = [variants[i].name for i, result in enumerate(metrics) if i != baseline and outcome(result) == base]
    if not names:
        return []
    return [f"Same rates and thresholds as the baseline, so no effect on this data and method: {', '.join(names)}."]
