"""DVC's command line, saying only which commands it runs, and its warnings and errors."""

import atexit
import gc
import logging
import os
import sys
from contextlib import redirect_stdout


def main() -> int:
    atexit.register(gc.freeze)  # as in `setfr-pipe`: no search for garbage at exit
    gc.set_threshold(100_000)  # Imports and dvc.lock make many small objects, and little garbage.
    commands = logging.StreamHandler(sys.stdout)
    commands.addFilter(lambda record: record.getMessage().startswith("> "))
    logging.getLogger("dvc.stage.run").addHandler(commands)
    # DVC's warnings and errors go to stderr, and its stages inherit the real stdout.
    with open(os.devnull, "w", encoding="utf-8") as nowhere, redirect_stdout(nowhere):
        from dvc import cli

        return int(cli.main(sys.argv[1:]))


if __name__ == "__main__":
    sys.exit(main())
