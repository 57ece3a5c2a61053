"""Setting up DVC in a workspace, and calling it."""

import os
import re
import signal
import subprocess
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path

_DVC_CONFIG = """\
[core]
    analytics = false
    check_update = false
{no_scm}[cache]
    type = "reflink,hardlink,copy"
"""


def set_up_dvc(workspace: Path) -> None:
    """Make the workspace a DVC project, unless it is one. DVC uses git only at the top of a repository."""
    if (workspace / ".dvc").is_dir():
        return
    (workspace / ".dvc").mkdir()
    no_scm = "" if (workspace / ".git").exists() else "    no_scm = true\n"
    (workspace / ".dvc" / "config").write_text(_DVC_CONFIG.format(no_scm=no_scm), encoding="utf-8")
    (workspace / ".dvc" / ".gitignore").write_text("/config.local\n/tmp\n/cache\n", encoding="utf-8")


def dvc(workspace: Path, *arguments: str, **variables: str) -> int:
    """Call this environment's DVC, activated or not, and return its exit status."""
    _release_killed_dvc(workspace)
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)])
    environment = os.environ | {"PATH": path, "DVC_NO_ANALYTICS": "1", **variables}
    if os.name == "posix":
        environment["SHELL"] = "/bin/sh"  # a login shell's start-up files could put another setfr-pipe first
    with subprocess.Popen([sys.executable, "-m", "dvc", *arguments], cwd=workspace, env=environment) as child:
        # Ctrl-C reaches DVC and the stage too. Hold the lock until they have finished their shards.
        handler = signal.signal(signal.SIGINT, lambda *_: None)
        try:
            return child.wait()
        finally:
            signal.signal(signal.SIGINT, handler)


def _release_killed_dvc(workspace: Path) -> None:
    """DVC takes a killed process that nothing has reaped, as happens in containers, for one that still runs."""
    claims = workspace / ".dvc" / "tmp" / "rwlock"
    pids = re.findall(r'"pid": *(\d+)', claims.read_text(encoding="utf-8")) if claims.exists() else []
    if not pids:
        return
    import psutil

    for pid in pids:
        with suppress(psutil.NoSuchProcess):
            if psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE:
                return
    claims.unlink()
