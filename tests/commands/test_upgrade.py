"""A workspace that release f41abe7 made from photos and a video, with its .work/ and its DVC cache.

It ran QA-GMP with a trained attention block, and then compared that with a flipped encoder and another seed.
That release knew a file by its absolute path. So that the archive can be unpacked anywhere, its settings
reach the files through /proc/self/cwd. Never remake it.
"""

import shutil
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest
from tests.fixtures.workspaces import Workspace

from setfr.faces.columns import BOX, POINTS
from setfr_stages.detect import search
from setfr_stages.extract import images
from setfr_stages.storage.tables import read_table, read_vectors
from setfr_stages.storage.weights import load_scorer
from setfr_stages.train import kept

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
FLIPPED = "flipped:encoder.flip=true,train.seed=1"


@pytest.fixture
def old(tmp_path):
    with tarfile.open(Path(__file__).parent / "stored/format-1-images.tar.xz") as archive:
        archive.extractall(tmp_path / "study", filter="data")
    return Workspace(tmp_path / "study")


def vectors(space):
    return read_vectors(space.root / "data/aggregate/templates.parquet", "vector")


@pytest.mark.parametrize("command", [("setfr-pipe", "run"), ("dvc", "repro")], ids=" ".join)
def test_nothing_is_detected_embedded_or_trained_again(old, command):
    before, metrics = vectors(old), old.read("reports/metrics.json")
    table = (old.root / "reports/compare/compare.csv").read_text()
    with old.without_models():
        assert "extract@eval" in old.ran(*command)
        old.call("setfr-pipe", "compare", "mean", FLIPPED)
    assert old.read("data/eval/extract/extract.json")["embedded"] == 0
    np.testing.assert_allclose(vectors(old), before, atol=1e-6)
    assert old.read("reports/metrics.json")["coverage"] == metrics["coverage"]
    assert (old.root / "reports/compare/compare.csv").read_text() == table


def test_what_has_changed_since_is_made_again(old, sample_photos):
    weights = (old.root / "data/train_model/weights.safetensors").read_bytes()
    min(old.root.glob("photos/s*.jpg")).write_bytes(sample_photos[0][0].read_bytes())
    old.run()
    assert old.read("data/eval/extract/extract.json")["embedded"] == 1
    assert (old.root / "data/train_model/weights.safetensors").read_bytes() != weights


def test_each_recipe_still_gives_what_its_version_gave(old):
    """If this fails, stored results differ from fresh ones: raise that version, and hold its new output."""
    assert (search.RECIPE_VERSION, images.RECIPE_VERSION, kept.RECIPE_VERSION) == (1, 1, 1)

    def outputs():
        found = read_table(old.root / "data/eval/detect/faces.parquet")
        embeddings = read_vectors(old.root / "data/eval/extract/part-00000.parquet", "embedding")
        weights = load_scorer(old.root / "data/train_model/weights.safetensors").tensors["block.query"]
        return found["status"].to_list(), found.select(*BOX, *POINTS, "score").to_numpy(), embeddings, weights

    statuses, *stored = outputs()
    shutil.rmtree(old.root / ".work")
    shutil.rmtree(old.root / "data")
    old.run("stage=train")
    assert old.read("data/eval/extract/extract.json")["embedded"] == 35
    fresh_statuses, *fresh = outputs()
    assert fresh_statuses == statuses
    for now, then, tolerance in zip(fresh, stored, (1e-3, 1e-2, 1e-3), strict=True):
        np.testing.assert_allclose(now, then, atol=tolerance)
