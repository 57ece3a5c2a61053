import numpy as np
import pytest

from setfr.encoders.conventions import check_scaling, other_order, separation
from setfr.encoders.onnx_runtime import OnnxRunner
from setfr.encoders.spec import ModelSpec


def test_separation_by_hand():
    # Genuine cosines are 1 and 0, impostor ones 0, -1, 0 and -1: means 1 apart, both deviations 0.5.
    embeddings = np.array([[1, 0], [2, 0], [0, 3], [-1, 0]], np.float32)
    assert separation(embeddings, np.array([0, 0, 1, 1])) == pytest.approx(2)


def test_a_mean_stays_with_its_colour_in_the_other_order():
    other = other_order(ModelSpec("m", mean=(131, 104, 91), std=(1, 2, 3)))
    assert (other.channel_order, other.mean, other.std) == ("bgr", (91, 104, 131), (3, 2, 1))


def test_a_model_that_knows_no_faces_gets_no_advice(write_encoder, tmp_path, own_cache_and_no_gpu):
    verdict = check_scaling(OnnxRunner(ModelSpec(str(write_encoder(tmp_path / "m.onnx", 0)))), "five_point", 1)
    assert verdict.rival > 1.3 * verdict.separation and verdict.warning is None
