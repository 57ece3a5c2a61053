"""A comparison's numbers, arranged as tables of variants by operating points."""

from collections.abc import Iterator
from dataclasses import dataclass

from setfr.evaluation.readings import UNSUPPORTED, Metrics, Reading, headline, readings
from setfr_stages.cli.compare.arguments import Variant

SCOPES = {"full": "Full protocol", "bursty_subset": "Bursty subset"}
_TASKS = {"1:1": "1:1 verification", "1:N": "1:N identification"}


@dataclass(frozen=True)
class Cell:
    """A variant's reading, and its difference from the baseline's with the paired interval, as fractions."""

    reading: Reading
    difference: float | None
    interval: tuple[float, float] | None

    @property
    def verdict(self) -> str:
        """`better` or `worse` only where the rate is supported and the interval leaves out zero."""
        if self.interval is None or not self.reading.supported:
            return "same"
        low, high = self.interval
        return "better" if low > 0 else "worse" if high < 0 else "same"

    @property
    def change(self) -> str:
        """In points, as `+1.20 [+0.40, +2.00]`. Empty for the baseline."""
        if self.difference is None:
            return ""
        text = f"{100 * self.difference:+.2f}"
        return text + (" [{:+.2f}, {:+.2f}]".format(*(100 * end for end in self.interval)) if self.interval else "")

    @property
    def star(self) -> str:
        return "" if self.verdict == "same" else "*"


@dataclass(frozen=True)
class Table:
    """One task on one scope. `columns` are the baseline's readings, and `rows` go by variant name."""

    scope: str
    task: str
    columns: list[Reading]
    rows: dict[str, list[Cell | None]]

    @property
    def title(self) -> str:
        return f"{SCOPES[self.scope]}, {_TASKS[self.task]}"

    def highest(self, column: int) -> float:
        return max(cell.reading.value for cells in self.rows.values() if (cell := cells[column]))


@dataclass(frozen=True)
class Comparison:
    """`metrics` holds `evaluate_many`'s result for each variant. `notices` are the encoders' warnings."""

    variants: list[Variant]
    metrics: list[Metrics]
    baseline: int
    notices: list[str]
    notes: list[str]

    @property
    def baseline_name(self) -> str:
        return self.variants[self.baseline].name

    def tables(self, brief: bool = False) -> list[Table]:
        """Every operating point, or with `brief` the three a table that fit a terminal or a page."""
        return list(self._tables(brief))

    def legend(self, tables: list[Table]) -> list[str]:
        """The sentences needed to read `tables`."""
        lines = [f"Rates in %, each with its difference in points from the baseline, {self.baseline_name}."]
        if any(metrics.get("intervals") for metrics in self.metrics):
            lines.append(
                "Brackets hold the paired 95% bootstrap interval of the difference; * marks one that leaves out zero "
                "at a supported rate, with no correction for the number of comparisons."
            )
        columns = [column for table in tables for column in table.columns]
        if any(column.deviation is not None for column in columns):
            lines.append("± is the standard deviation over splits.")
        if not all(column.supported for column in columns):
            lines.append(UNSUPPORTED)
        return lines

    def _tables(self, brief: bool) -> Iterator[Table]:
        full = readings(self.metrics[self.baseline])
        for scope in SCOPES:
            found = [readings(metrics, subset=scope != "full") for metrics in self.metrics]
            base = found[self.baseline]
            for task in _TASKS:
                wanted = headline(full, task) if brief else [r for r in full.values() if r.task == task]
                columns = [base[reading.label] for reading in wanted if reading.label in base]
                rows = {
                    variant.name: [self._cell(i, found[i].get(column.label), column) for column in columns]
                    for i, variant in enumerate(self.variants)
                }
                if columns:
                    yield Table(scope, task, columns, rows)

    def _cell(self, position: int, reading: Reading | None, base: Reading) -> Cell | None:
        if reading is None:
            return None
        if position == self.baseline:
            return Cell(reading, None, None)
        paired = self.metrics[position].get("difference", {}).get(reading.key, {})
        interval = None if paired.get("low") is None else (paired["low"], paired["high"])
        return Cell(reading, reading.value - base.value, interval)
