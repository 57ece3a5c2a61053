import os
from contextlib import closing

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from setfr.encoders import stream
from setfr.encoders.decoders import Decoders
from setfr.encoders.encoder import Encoder
from setfr.encoders.runner import cosines
from setfr.encoders.spec import ModelSpec, Placement
from setfr.faces.align import five_point_transforms


def test_decoding_processes_keep_rows_in_order_around_failures(linear, photos):
    model = linear()
    os.remove(photos.paths[5])
    rows = np.random.default_rng(0).integers(0, 40, 300)  # Three times what the ring holds.
    work = (Encoder(ModelSpec(model.path, 16)), [photos.paths[r] for r in rows], [None] * 300, photos.matrices[rows])
    expected = model.expected(photos.crops[rows]) * (rows != 5)[:, None]
    with closing(Decoders(1, 16)) as decoders:
        for pool in (None, decoders, decoders):
            embeddings, failures = stream.embed_files(*work, pool)
            assert_allclose(embeddings, expected, atol=1e-3)
            assert {row: status for row, (status, _) in failures.items()} == dict.fromkeys(
                np.flatnonzero(rows == 5), "missing"
            )


def test_work_ahead_is_bounded():
    source = iter(range(100))
    with closing(stream._ahead(source)) as items:
        assert next(items) == 0
    assert next(source) == stream.BATCHES_AHEAD + 1


def test_a_zero_embedding_is_a_failure(linear, photos):
    encoder = Encoder(ModelSpec(linear(scale=0).path, 16))
    assert stream.embed_files(encoder, photos.paths[:1], [None], photos.matrices).failures[0][0] == "bad_embedding"


@pytest.mark.parametrize(
    ("runtime", "batch", "step"),
    [("onnxruntime", 1, 40), ("onnxruntime", 7, 40), ("onnxruntime", 64, 14), ("torch", 8, 99)],
)
def test_real_faces_match_the_reference_embeddings(shared, runtime, batch, step):
    landmarks = pl.read_csv(shared / "lfw_200/reference_landmarks.csv")[::step]
    paths = [str(shared / "lfw_200/images" / path) for path in landmarks["path"]]
    matrices = five_point_transforms(landmarks.drop("path").to_numpy().reshape(-1, 5, 2))
    spec = ModelSpec(str(shared / "models/mobilefacenet.onnx"), runtime=runtime)
    result = stream.embed_files(Encoder(spec, Placement(batch_size=batch)), paths, [None] * len(paths), matrices)
    assert cosines(result.embeddings, np.load(shared / "lfw_200/reference_embeddings.npy")[::step]).min() >= 0.999
