"""The last lines of a run."""

from pathlib import Path

from setfr_stages.files import read_json
from setfr_stages.summary import print_summary


def print_result(workspace: Path) -> None:
    """The workspace's headline numbers, what they must be read with, and where the report is."""
    plan = read_json(workspace / "plan" / "report.json")
    settings, encoder = plan["settings"], plan["encoder"]
    print(f"\n{settings['dataset']['name']}, encoder {encoder['name']}, method {settings['aggregate']['method']}")
    print_summary(read_json(workspace / "reports" / "metrics.json"))
    if encoder["notice"]:
        print(f"Note: {encoder['notice']}")
    print(f"Report: {workspace / 'reports' / 'report.html'}", flush=True)


if __name__ == "__main__":
    print_result(Path.cwd())
