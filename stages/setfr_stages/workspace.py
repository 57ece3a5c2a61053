"""A workspace: finding it, making it, locking it, and calling DVC in it."""

import os
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from setfr.errors import InputError
from setfr_stages.graph import OUTPUTS
from setfr_stages.template import template_root

WORK = ".work"
_LOCK_HOLDER = "SETFR_LOCKED"
_DVC_CONFIG = """\
[core]
    analytics = false
    check_update = false
{no_scm}[cache]
    type = "reflink,hardlink,copy"
"""
_IGNORED = {
    ".gitignore": "/.work/\n/data/\n/plan/\n/dvc_plots/\n/reports/*\n!/reports/metrics.json\n__pycache__/\n",
    ".dvcignore": "# DVC looks through all other folders on every call. Add any dataset kept here.\n/.venv/\n/.work/\n",
}


def find() -> Path:
    """The workspace that the current folder is in."""
    here = Path.cwd()
    for folder in (here, *here.parents):
        if (folder / "dvc.yaml").is_file() and (folder / "conf" / "params.yaml").is_file():
            return folder
    raise InputError(f"{here} is not in a workspace (dvc.yaml and conf/params.yaml). Make one: setfr-pipe init DIR")


def create(folder: Path) -> None:
    """A workspace that runs the sample. Files that are already there are never replaced."""
    template = template_root()
    sources = {Path("conf/params.yaml"): Path(__file__).parent / "settings" / "params.yaml"}
    for pattern in ("dvc.yaml", "conf/*.json", "conf/*/*.yaml", "data_manifests/**/*"):
        found = (file for file in template.glob(pattern) if file.is_file() and "__pycache__" not in file.parts)
        sources |= {file.relative_to(template): file for file in found}
    taken = [name for name in (*map(str, sources), *OUTPUTS, "reports") if (folder / name).exists()]
    if taken:
        raise InputError(f"{folder} already has {taken[0]}. Nothing was changed; name a new or empty folder.")
    for name, source in sources.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, folder / name)
    for ignore_file, lines in _IGNORED.items():
        with (folder / ignore_file).open("a", encoding="utf-8") as ignored:
            ignored.write(f"\n{lines}")
    set_up_dvc(folder)


def set_up_dvc(workspace: Path) -> None:
    """Make the workspace a DVC project, unless it is one. DVC uses git only at the top of a repository."""
    if (workspace / ".dvc").is_dir():
        return
    (workspace / ".dvc").mkdir()
    no_scm = "" if (workspace / ".git").exists() else "    no_scm = true\n"
    (workspace / ".dvc" / "config").write_text(_DVC_CONFIG.format(no_scm=no_scm), encoding="utf-8")
    (workspace / ".dvc" / ".gitignore").write_text("/config.local\n/tmp\n/cache\n", encoding="utf-8")


@contextmanager
def locked(workspace: Path) -> Iterator[None]:
    """Keep other runs out. The stages that a holder starts share its lock, and a killed holder leaves none."""
    from filelock import FileLock, Timeout

    if os.environ.get(_LOCK_HOLDER) == str(workspace):
        yield
        return
    (workspace / WORK).mkdir(exist_ok=True)
    try:
        held = FileLock(workspace / WORK / "lock").acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another run is using {workspace}. Wait for it, or use a second workspace.") from None
    with held:
        os.environ[_LOCK_HOLDER] = str(workspace)
        try:
            yield
        finally:
            del os.environ[_LOCK_HOLDER]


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
