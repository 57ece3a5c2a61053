"""A comparison as terminal text, CSV rows, Markdown and LaTeX. In each, a variant's name stays text."""

import re
import shlex

import polars as pl

from setfr_stages.cli.compare.results import Cell, Comparison, Table
from setfr_stages.cli.result import plain_table

_CSV_NUMBERS = ("value", "low", "high", "deviation", "difference", "difference_low", "difference_high")
_LATEX = str.maketrans(
    {
        **{sign: "\\" + sign for sign in "&%$#_{}"},
        # In braces, or a row that starts with one would be read as an option of the \\ before it.
        **{sign: "{" + sign + "}" for sign in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "†": r"$^\dagger$",
        "±": r"$\pm$",
        "α": r"$\alpha$",
        "β": r"$\beta$",
        "λ": r"$\lambda$",
        **{digit: f"$_{i}$" for i, digit in enumerate("₀₁₂₃₄₅₆₇₈₉")},
    }
)


def one_line(text: str) -> str:
    """`text` without line breaks and control characters, which would break a table or drive a terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def escape_markdown(text: str) -> str:
    """An underscore inside a word means nothing in Markdown, so `qa_gmp` is left readable."""
    return re.sub(r"[\\`*\[\]<>|~$&#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", one_line(text))


def escape_latex(text: str) -> str:
    return re.sub(r"-(?=-)", "-{}", one_line(text).translate(_LATEX))


def as_text(comparison: Comparison) -> str:
    """The brief tables, for a terminal."""

    def text(cell: Cell | None) -> str:
        return f"{cell.reading.text:>6}  {cell.change}{cell.star}" if cell else ""

    tables = comparison.tables(brief=True)
    blocks = []
    for table in tables:
        rows = [[one_line(name), *map(text, cells)] for name, cells in table.rows.items()]
        blocks.append(f"{table.title}\n{plain_table([_header(table), *rows])}")
    return "\n\n".join([*blocks, "\n".join(map(one_line, _remarks(comparison, tables)))])


def as_frame(comparison: Comparison) -> pl.DataFrame:
    """A row for each variant and operating point, as unrounded fractions."""
    overrides = {variant.name: shlex.join(variant.overrides) for variant in comparison.variants}
    rows = [
        (
            *(name, overrides[name], comparison.baseline_name, table.scope, cell.reading.label, cell.reading.supported),
            *(cell.reading.value, *(cell.reading.interval or (None, None)), cell.reading.deviation),
            *(cell.difference, *(cell.interval or (None, None))),
        )
        for table in comparison.tables()
        for name, cells in table.rows.items()
        for cell in cells
        if cell
    ]
    schema = [
        *((name, pl.String) for name in ("variant", "overrides", "baseline", "scope", "metric")),
        ("supported", pl.Boolean),
        *((name, pl.Float64) for name in _CSV_NUMBERS),
    ]
    return pl.DataFrame(rows, schema=schema, orient="row")


def as_markdown(comparison: Comparison) -> str:
    """Every operating point, as GitHub's tables."""

    def text(cell: Cell | None) -> str:
        if cell is None:
            return ""
        return cell.reading.text + (f" ({cell.change}{escape_markdown(cell.star)})" if cell.change else "")

    tables = comparison.tables()
    blocks = []
    for table in tables:
        rows = [_header(table), ["---", *["---:"] * len(table.columns)]]
        rows += [[escape_markdown(name), *map(text, cells)] for name, cells in table.rows.items()]
        blocks += [f"### {table.title}", "\n".join(f"| {' | '.join(row)} |" for row in rows)]
    return "\n\n".join([*blocks, *map(escape_markdown, _remarks(comparison, tables))]) + "\n"


def as_latex(comparison: Comparison) -> str:
    r"""The brief tables, as floats to `\input`. They need no package."""

    def text(cell: Cell | None) -> str:
        if cell is None:
            return ""
        change = cell.change.replace(" ", r"\;") + ("^{*}" if cell.star else "")
        return escape_latex(cell.reading.text) + (rf" {{\scriptsize ${change}$}}" if change else "")

    blocks = []
    for table in comparison.tables(brief=True):
        caption = " ".join([f"{table.title}.", *comparison.legend([table]), *comparison.notices])
        lines = [
            r"\begin{table*}",
            r"\centering\small",
            rf"\caption{{{escape_latex(caption)}}}",
            rf"\begin{{tabular}}{{l{'l' * len(table.columns)}}}",
            r"\hline",
            " & ".join(map(escape_latex, _header(table))) + r" \\",
            r"\hline",
            *(" & ".join([escape_latex(name), *map(text, cells)]) + r" \\" for name, cells in table.rows.items()),
            r"\hline",
            r"\end{tabular}",
            r"\end{table*}",
        ]
        blocks.append("\n".join(lines) + "\n")
    return "\n".join(blocks)


def _header(table: Table) -> list[str]:
    return ["Variant", *(column.label + column.mark for column in table.columns)]


def _remarks(comparison: Comparison, tables: list[Table]) -> list[str]:
    return [*comparison.legend(tables), *comparison.notes, *comparison.notices]
