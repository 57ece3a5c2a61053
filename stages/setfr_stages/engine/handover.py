"""Letting DVC decide which stages run, while the process that started DVC runs them.

A process for each stage would import the same packages a dozen times. So DVC's standard input, which its stages
inherit, is a socket: a stage's command sends its name up it, and waits to hear that the work is done.
"""

import os
import socket
from collections.abc import Callable
from contextlib import suppress

HANDED_OVER = "SETFR_HANDED_OVER"
"""Set in the environment of a stage's command whose standard input is that socket."""
_DONE = b"+"


def hand_over(stage: str) -> bool:
    """Whether the stage was done. If not, the other end says why."""
    with suppress(ConnectionError, KeyboardInterrupt):
        os.write(0, f"{stage}\n".encode())
        return os.read(0, len(_DONE)) == _DONE
    return False


def serve(line: socket.socket, run: Callable[[str], None]) -> None:
    """Run each stage that is handed over, until DVC has ended."""
    with line.makefile(encoding="utf-8") as stages:
        for stage in stages:
            run(stage.strip())
            with suppress(ConnectionError):  # DVC was killed, and its status will say so.
                line.sendall(_DONE)
