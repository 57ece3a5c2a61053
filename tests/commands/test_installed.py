"""The product as a built wheel, away from the checkout, and DVC's own commands in its workspace."""

import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from setfr_stages.storage.template import template_root


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_wheel_runs_the_sample_without_git_or_activation(tmp_path, write_encoder):
    pip = [sys.executable, "-m", "pip"]
    call(*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", tmp_path, template_root())
    venv.create(tmp_path / "env", symlinks=True)
    scripts = tmp_path / "env/bin"
    call(*pip, "--python", scripts / "python", "install", "--no-deps", *tmp_path.glob("*.whl"))
    # The dependencies are borrowed. A folder named in a .pth file does not bring its editable installs along.
    [packages] = tmp_path.glob("env/lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    assert Path(call(scripts / "python", "-c", "import setfr; print(setfr.__file__)")).is_relative_to(packages)

    bare = {"env": os.environ | {"PATH": "/nowhere"}}
    call(scripts / "setfr-pipe", "init", tmp_path / "study", **bare)
    model = write_encoder(tmp_path / "model.onnx", seed=0)
    output = call(
        scripts / "setfr-pipe", "run", "encoder=onnx", f"encoder.path={model}", cwd=tmp_path / "study", **bare
    )
    report = tmp_path / "study/reports/report.html"
    assert output.splitlines()[-1] == f"Report: {report}"
    assert "data:image/jpeg" in report.read_text()


def test_dvcs_own_commands_work(tmp_path, new_workspace, write_folder, write_encoder):
    space = new_workspace(git=True)
    photos, model = write_folder(tmp_path / "photos"), write_encoder(tmp_path / "model.onnx", seed=0)
    space.run(
        "dataset=folder", f"dataset.root={photos}", "encoder=onnx", f"encoder.path={model}", "dataset.aligned=true"
    )
    space.call("git", "add", ".")
    space.call("git", "commit", "-m", "Baseline")
    assert "verification.tar_at_far.1e-2" in space.call("dvc", "metrics", "show")
    space.call("dvc", "plots", "show")
    assert "True accept rate" in (space.root / "dvc_plots/index.html").read_text()
    ran = space.ran("dvc", "exp", "run", "-S", "conf/params.yaml:aggregate.lambda=2")
    assert ran == ["aggregate", "evaluate", "report"]
    assert space.read("plan/aggregate.json")["aggregate"]["lambda"] == 2
    assert "aggregate.lambda" in space.call("dvc", "params", "diff")
