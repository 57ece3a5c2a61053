"""The `setfr-pipe` command. Each command imports what it needs, so that `--help` and quick stages start fast."""

import errno
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from setfr.errors import InputError, suggestion
from setfr_stages import workspace

app = typer.Typer(
    help="Set-based face recognition: from photos and video to IJB metrics, with burst-aware pooling.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.command()
def init(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Make a workspace that runs the sample until told otherwise."""
    workspace.create(folder.resolve())
    print(f"Made a workspace in {folder.resolve()}. Go there and type: setfr-pipe run")


@app.command()
def run(
    arguments: Annotated[list[str] | None, typer.Argument(metavar="[stage=NAME] [KEY=VALUE]...")] = None,
) -> None:
    """Run all that is stale, or one stage.

    Overrides such as aggregate.lambda=0.5 are checked, then saved in conf/params.yaml.
    """
    from setfr_stages.repro import repro

    raise typer.Exit(repro(workspace.find(), arguments or []))


@app.command()
def compare(
    variants: Annotated[list[str] | None, typer.Argument(metavar="[VARIANT]...")] = None,
    baseline: Annotated[str | None, typer.Option(help="The variant to measure against [default: the first].")] = None,
) -> None:
    """Set variants side by side, with paired intervals.

    A variant is a method's name, KEY=VALUE, or NAME:KEY=VALUE,KEY=VALUE. The settings are left alone.
    """
    from setfr_stages.compare import compare

    compare(workspace.find(), variants or [], baseline)


@app.command()
def sweep(arguments: Annotated[list[str], typer.Argument(metavar="KEY=A,B,C [KEY=VALUE]...")]) -> None:
    """Compare the values of one setting, as in aggregate.lambda=0.1,1,10."""
    from setfr_stages.compare import sweep

    sweep(workspace.find(), arguments)


@app.command()
def doctor() -> None:
    """Check the runtime, the dataset and the model, and say how to mend them."""
    from setfr_stages.doctor import doctor

    raise typer.Exit(0 if doctor(workspace.find()) else 1)


@app.command()
def clean() -> None:
    """Free the disk that earlier settings, encoders and comparisons hold."""
    from setfr_stages.clean import clean

    raise typer.Exit(clean(workspace.find()))


@app.command(hidden=True)
def stage(name: str) -> None:
    """Run one stage from its plan. This is what dvc.yaml calls."""
    from setfr_stages import runner
    from setfr_stages.graph import STAGES

    root = workspace.find()
    with workspace.locked(root):
        if name == "plan":
            runner.write_plans(root)
        elif name in STAGES:
            runner.run_in_workspace(name, root)
        else:
            raise InputError(f"There is no stage called {name!r}. {suggestion(name, ['plan', *STAGES])}")
    if name == "report" and runner.PLANNED not in os.environ:  # `run` prints this itself, after DVC's last words
        from setfr_stages.result import print_result

        print_result(root)


def main() -> None:
    try:
        app(prog_name="setfr-pipe")
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        advice = " Free some disk and repeat the command: finished shards are kept." if full else ""
        print(f"Error: {error}.{advice}", file=sys.stderr)
        sys.exit(1)


if __name__ == "__main__":
    main()
