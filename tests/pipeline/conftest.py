"""Real workspaces, driven through the installed command as a user would."""

import csv
import json
import os
import re
import shutil
import subprocess
import sysconfig
from collections import defaultdict

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from setfr_stages import variants, workspace
from setfr_stages.evaluate import evaluate_many
from setfr_stages.template import template_root

SCRIPTS = sysconfig.get_path("scripts")


class Workspace:
    def __init__(self, root, git):
        self.root = root
        root.mkdir()
        if git:
            self.call("git", "init")
            self.call("git", "config", "user.name", "Test")
            self.call("git", "config", "user.email", "test@example.com")
        workspace.create(root)

    def start(self, program, *arguments, **options):
        environment = os.environ | {"PATH": SCRIPTS + os.pathsep + os.environ["PATH"], "SHELL": "/bin/sh"}
        return subprocess.Popen(
            [program, *arguments],
            cwd=self.root,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            **options,
        )

    def call(self, program, *arguments, succeeds=True, **options):
        process = self.start(program, *arguments, **options)
        output = process.communicate(timeout=300)[0]
        assert (process.returncode == 0) == succeeds, output
        return output

    def run(self, *arguments, **options):
        return self.call("setfr-pipe", "run", *arguments, **options)

    def ran(self, *command):
        """The stages after `plan` whose commands DVC executed."""
        return re.findall(r"^> setfr-pipe stage (?!plan)(\S+)", self.call(*command), flags=re.MULTILINE)

    def read(self, name):
        return json.loads((self.root / name).read_text())

    def edit(self, old, new):
        params = self.root / "conf/params.yaml"
        assert old in params.read_text()
        params.write_text(params.read_text().replace(old, new))

    def evaluate(self, *overrides):
        """Metrics for each list of overrides, through the same stages but without DVC's start-up."""
        with variants.locked(self.root):
            return evaluate_many(variants.prepare(self.root, list(overrides)))


@pytest.fixture(scope="session")
def new_workspace(tmp_path_factory):
    return lambda name="workspace", git=False: Workspace(tmp_path_factory.mktemp("pipeline") / name, git)


@pytest.fixture(scope="session")
def write_encoder():
    """A seeded random projection of a 14 by 14 thumbnail: a real ONNX model that costs nothing to run."""

    def write(path, seed):
        weights = np.random.default_rng(seed).standard_normal((3 * 14 * 14, 64)).astype("f4")
        nodes = [
            helper.make_node("AveragePool", ["crops"], ["small"], kernel_shape=[8, 8], strides=[8, 8]),
            helper.make_node("Flatten", ["small"], ["flat"]),
            helper.make_node("MatMul", ["flat", "weights"], ["embedding"]),
        ]
        graph = helper.make_graph(
            nodes,
            "projection",
            [helper.make_tensor_value_info("crops", TensorProto.FLOAT, ["n", 3, 112, 112])],
            [helper.make_tensor_value_info("embedding", TensorProto.FLOAT, ["n", 64])],
            [numpy_helper.from_array(weights, "weights")],
        )
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9), path)
        return path

    return write


@pytest.fixture(scope="session")
def sample_photos():
    """The sample's clean photos by subject."""
    root, photos = template_root() / "data_manifests/sample", defaultdict(list)
    with (root / "manifest.csv").open(newline="") as manifest:
        for row in csv.DictReader(manifest):
            if "photo" in row["media"]:
                photos[row["subject"]].append(root / row["path"])
    return list(photos.values())


@pytest.fixture(scope="session")
def write_folder(sample_photos):
    """A `folder` dataset of real faces: each person has three templates of `faces` photos."""

    def write(root, people=5, faces=3):
        for person, photos in enumerate(sample_photos[:people]):
            for number in range(3 * faces):
                photo = photos[number % len(photos)]
                copy = root / f"person {person}" / f"set{number % 3}" / f"{number}{photo.suffix}"
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(photo, copy)
        return root

    return write
