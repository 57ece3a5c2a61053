import shutil

import numpy as np
import polars as pl
import pytest
from PIL import Image

from setfr.faces import align
from setfr.faces.columns import BOX, POINTS
from setfr_stages.extract import images


@pytest.fixture
def run(new_workspace, sample_photos, write_encoder, tmp_path, capsys, own_cache_and_no_gpu):
    """Runs the stages afresh on one store, and returns what they print. Two of the four boxes are narrow."""
    space, model = new_workspace(), write_encoder(tmp_path / "model.onnx", 0)
    rows = [
        [number // 2, number, str(sample_photos[number][0]), 20, 20, right, 120, *align.ARCFACE_POINTS.ravel()]
        for number, right in enumerate((90, 100, 110, 115))
    ]
    pl.DataFrame(rows, ["subject", "template", "path", *BOX, *POINTS], orient="row").write_csv(
        tmp_path / "manifest.csv"
    )

    def run(*more):
        shutil.rmtree(space.root / ".work/variants", ignore_errors=True)
        encoder = ["encoder=vggface2", f"encoder.path={model}", "encoder.size=112", *more]
        space.evaluate(["dataset=manifest", f"dataset.root={tmp_path}", *encoder])
        return capsys.readouterr().out

    return run


def test_only_the_crops_that_were_too_tight_are_embedded_again(run, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(align, "LEAST_BOX_WIDTH", 0)
        assert "again" not in run()
    said = run()
    assert "too tight, so 2 stored faces" in said and "embedding 2 faces" in said
    assert "extract" not in run()


def test_a_mean_that_was_not_reversed_is_corrected(run):
    assert "again" not in run("encoder.channel_order=bgr", "encoder.mean=[131.0912, 103.8827, 91.4953]")
    assert "reversed for BGR, so 4 faces" in run("encoder.channel_order=bgr")


def test_a_picture_that_was_misread_is_embedded_again_once(linear, photos, run_extract, monkeypatch, capsys):
    Image.fromarray(photos.pixels[0, ..., 0].astype(np.uint16) << 4).save(photos.paths[0])
    model, members = linear(), [(number, number, number) for number in range(3)]
    work = {"name": "onnx", "path": model.path, "size": 16}, members, photos.paths[:3], photos.matrices[:3]
    with monkeypatch.context() as earlier:
        earlier.setattr(images, "reread_keys", lambda faces, *_: faces["key"])
        run_extract(*work)
    assert [run_extract(*work).summary["embedded"] for _ in range(2)] == [1, 0]
    assert capsys.readouterr().out.count("misread, so 1 faces are embedded again") == 1
    monkeypatch.setattr("setfr_stages.storage.embeddings.read_otherwise", lambda *_: [])  # As with the file away.
    assert run_extract(*work).summary["embedded"] == 0
