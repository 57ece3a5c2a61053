import copy
import csv

import pytest

from setfr_stages.cli.compare import formats
from setfr_stages.cli.compare.arguments import Variant
from setfr_stages.cli.compare.results import Comparison
from setfr_stages.storage.tables import write_csv

NAME = "=a|b_c & 5% $x <i>\n"


@pytest.fixture
def comparison(metrics):
    other = copy.deepcopy(metrics)
    other["verification"]["tar_at_far"] = {"1e-4": 0.75, "1e-3": 0.875, "1e-2": 0.91, "1e-1": 0.95}
    other["difference"] = {
        f"verification.tar_at_far.{far}": {"low": low, "high": high}
        for far, low, high in [("1e-4", 0.1, 0.4), ("1e-3", 0.02, 0.1), ("1e-2", 0, 0.03), ("1e-1", -0.04, -0.01)]
    }
    variants = [Variant(NAME, ("aggregate.lambda=2",)), Variant("mean", ("aggregate.method=mean",))]
    return Comparison(variants, [other, metrics], 1, ["This is no face model."], [])


def test_a_gain_needs_a_supported_rate_and_an_interval_clear_of_zero(comparison):
    table = comparison.tables()[0]
    assert [cell.verdict for cell in table.rows[NAME]] == ["same", "better", "same", "worse"]
    assert [cell.difference for cell in table.rows[NAME]] == pytest.approx([0.25, 0.0625, 0.01, -0.025])
    assert [cell.change for cell in table.rows["mean"]] == [""] * 4


def test_the_terminal_shows_both_scopes_and_tasks(comparison):
    text = formats.as_text(comparison)
    assert "87.50  +6.25 [+2.00, +10.00]*" in text and "91.00  +1.00 [+0.00, +3.00] " in text
    titles = ["Full protocol, 1:1 verification", "Full protocol, 1:N identification", "Bursty subset, 1:1 verification"]
    assert [block.splitlines()[0] for block in text.split("\n\n")[:-1]] == titles
    assert "TAR@FAR=1e-3†" in text and "1e-4" not in text


@pytest.mark.parametrize("write", [formats.as_text, formats.as_markdown, formats.as_latex])
def test_the_encoders_notice_travels_with_the_table(comparison, write):
    assert "This is no face model." in write(comparison)


def test_csv_holds_fractions_and_no_formula(comparison, tmp_path):
    write_csv(formats.as_frame(comparison), tmp_path / "table.csv")
    with (tmp_path / "table.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert (rows[1]["variant"], rows[1]["metric"], rows[1]["baseline"]) == ("'" + NAME, "TAR@FAR=1e-3", "mean")
    columns = ("value", "difference", "difference_low", "difference_high")
    assert [float(rows[1][name]) for name in columns] == [0.875, 0.0625, 0.02, 0.1]
    assert rows[0]["supported"] == "false" and rows[7]["difference"] == ""
    assert float(rows[3]["difference"]) == pytest.approx(-0.025)


def test_a_name_stays_in_its_markdown_cell(comparison):
    row = formats.as_markdown(comparison).splitlines()[4]
    assert row.startswith(r"| =a\|b_c \& 5% \$x \<i\>  | 75.00 (+25.00 [+10.00, +40.00]) | 87.50 (")
    assert formats.escape_markdown("_a_ *b* [c](d) `e` \\") == r"\_a\_ \*b\* \[c\](d) \`e\` \\"


def test_a_name_stays_in_its_latex_cell(comparison):
    row = formats.as_latex(comparison).splitlines()[7]
    assert row.startswith(r"=a\textbar{}b\_c \& 5\% \$x \textless{}i\textgreater{}  & 87.50 {\scriptsize $+6.25\;[")
    assert formats.escape_latex(r"[1]\input{x}^^5c#--λ₄") == (
        r"{[}1{]}\textbackslash{}input\{x\}\textasciicircum{}\textasciicircum{}5c\#-{}-$\lambda$$_4$"
    )
