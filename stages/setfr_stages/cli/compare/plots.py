"""A sweep's rates against the values of its setting."""

import math

from markupsafe import Markup

from setfr_stages.cli.compare.arguments import Sweep
from setfr_stages.cli.compare.results import Table
from setfr_stages.report.axes import Axis, category_axis, linear_axis, log_axis, rate_axis
from setfr_stages.report.charts import COLOURS, Series, draw

_LOG_SPAN = 20  # Largest value over smallest, from which the axis is logarithmic.


def value_axis(key: str, values: list[str]) -> tuple[Axis, list[float]]:
    """An axis that suits the values as typed, and the position of each on it."""
    try:
        numbers = [float(value) for value in values]
    except ValueError:
        numbers = []
    if not numbers or not all(map(math.isfinite, numbers)):
        return category_axis(key, values), list(range(len(values)))
    positive = [number for number in numbers if number > 0]
    if not positive or max(positive) < _LOG_SPAN * min(positive):
        return linear_axis(key, numbers), numbers
    if len(positive) == len(numbers):
        return log_axis(key, numbers), numbers
    # A logarithmic axis has no place for λ = 0, so the values are spaced evenly, in order.
    order = sorted(range(len(values)), key=numbers.__getitem__)
    return category_axis(key, [values[i] for i in order]), [order.index(i) for i in range(len(values))]


def sweep_chart(sweep: Sweep, table: Table) -> Markup:
    """A line for each of the table's operating points, with each value's own interval."""
    x_axis, positions = value_axis(sweep.key, sweep.values)
    rows = sorted(zip(positions, table.rows.items(), strict=True), key=lambda row: row[0])
    lines = []
    for i, column in enumerate(table.columns):
        points = [(x, name, cell.reading) for x, (name, cells) in rows if (cell := cells[i])]
        lines.append(
            Series(
                column.label + column.mark,
                [x for x, _, _ in points],
                [reading.value for _, _, reading in points],
                COLOURS[i],
                dots=True,
                intervals=[reading.interval for _, _, reading in points],
                tips=[f"{name}: {reading.text} {reading.interval_text}" for _, name, reading in points],
            )
        )
    rates = [rate for line in lines for ends in (line.y, *line.intervals) for rate in ends or ()]
    legend = [(line.name, line.colour, line.dash) for line in lines]
    return draw(table.title, x_axis, rate_axis("Rate", rates), lines, legend=legend)
