import subprocess
import sys

from setfr.evaluation.readings import headline, readings
from setfr_stages.cli.result import print_summary


def test_the_summary_shows_supported_rates_beside_the_subset(metrics, capsys):
    print_summary(metrics)
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[2:8] == [
        "TAR@FAR=1e-3 81.25 [75.00, 87.50] 25.00†",
        "TAR@FAR=1e-2 90.00",
        "TAR@FAR=1e-1 97.50",
        "Rank-1 70.00",
        "Rank-5 90.00",
        "TPIR@FPIR=1e-1 60.00†",
    ]
    assert lines[8].startswith("† Too few")
    assert lines[9] == "6 of 8 faces used; 1 of 4 templates failed."


def test_fold_accuracy_leads_and_splits_show_their_deviation(metrics):
    metrics["folds"] = {"accuracy": 0.995}
    metrics["verification"]["deviation"] = {"tar_at_far": {"1e-3": 0.021}}
    assert [(reading.label, reading.text) for reading in headline(readings(metrics), "1:1")] == [
        ("Fold accuracy", "99.50"),
        ("TAR@FAR=1e-3", "81.25 ± 2.10"),
        ("TAR@FAR=1e-2", "90.00"),
    ]


def test_the_summary_imports_nothing_heavy():
    code = "import sys, setfr_stages.cli.result; sys.exit(bool({'numpy', 'polars', 'jinja2'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
