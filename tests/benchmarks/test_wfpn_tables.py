"""The benchmark's three inputs, on made-up files in their layouts."""

import gzip
import runpy

import numpy as np
import pytest
import torch

from setfr_stages.storage.template import template_root

pytestmark = pytest.mark.usefixtures("one_seeded_thread")


@pytest.fixture(scope="module")
def script():
    return runpy.run_path(str(template_root() / "benchmarks" / "wfpn_tables.py"))


def table(capsys):
    lines = [line for line in capsys.readouterr().out.splitlines() if line.startswith("|")]
    return [line.strip("| ").split(" | ") for line in lines[2:]]


def test_wfpn_learns_which_saved_logits_to_trust(script, tmp_path, capsys):
    random = np.random.default_rng(0)
    for name in ("train", "test"):
        labels = random.integers(4, size=300)
        logits = 8 * np.eye(4)[random.integers(4, size=(300, 5))] - 2  # loud and wrong, on a floor of -2
        logits[:, 0] = 3 * np.eye(4)[labels]
        logits[:, 4] = np.nan
        np.savez(tmp_path / name, logits=logits, labels=labels, lengths=np.full(300, 4))
    files = [str(tmp_path / "train.npz"), str(tmp_path / "test.npz")]
    script["main"](["logits", "--pool-steps", "60", "--stream", "rgb", *files, "--stream", "flow", *files])
    rows = table(capsys)
    assert [row[0] for row in rows] == ["rgb", "flow", "joint"]
    assert all(float(average) < 60 and float(wfpn) > 95 for _, average, wfpn in rows)


def test_mnist_files_give_both_tables(script, tmp_path, capsys):
    for side in ("train", "t10k"):
        (tmp_path / f"{side}-images-idx3-ubyte.gz").write_bytes(gzip.compress(bytes(16) + b"\xff" * 784 * 2))
        (tmp_path / f"{side}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(bytes(8) + b"\x07\x07"))
    quick = ["--angles", "90", "--width", "2", "--base-steps", "20", "--pool-steps", "2"]
    script["main"](["mnist", "--root", str(tmp_path), *quick])
    rows = table(capsys)
    assert rows[0] == ["±90°", *["0.00"] * 7]
    assert [row[:2] for row in rows[3:]] == [[name, size] for name in ("random", "even") for size in ("8", "11", "20")]


def test_cifar_files_give_table_3(script, tmp_path, capsys):
    for name in ("data_batch_1.bin", "test_batch.bin"):
        (tmp_path / name).write_bytes((b"\x03" + b"\xff" * 1024 + bytes(2048)) * 2)
    images, labels = script["read_cifar"](tmp_path, "test_batch.bin")
    assert labels.tolist() == [3, 3] and images.mean((0, 2, 3)).tolist() == [1, -1, -1]
    script["main"](["cifar", "--root", str(tmp_path), "--models", "resnet18", "--base-steps", "1", "--pool-steps", "1"])
    assert [row[:2] for row in table(capsys)] == [["resnet18", size] for size in "358"]


@pytest.mark.parametrize(("name", "dim"), [("resnet20", 64), ("resnet18", 512), ("vgg16", 512)])
def test_cifar_models_split_at_the_papers_feature_lengths(script, name, dim):
    with torch.device("meta"):
        extractor, head = script["cifar_model"](name)
        features = extractor(torch.zeros(2, 3, 32, 32))
    assert (features.shape, head(features).shape) == ((2, dim), (2, 10))
