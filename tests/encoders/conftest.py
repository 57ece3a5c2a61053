import hashlib
import os
from types import SimpleNamespace

import numpy as np
import onnx
import polars as pl
import pytest
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

from setfr.encoders import devices
from setfr_stages.job import Execution, Job
from setfr_stages.settings.encoder import EncoderSettings, resolve_encoder
from setfr_stages.tables import as_matrix, read_arrow, read_json, read_table, write_json, write_table

SIZE, DIM = 16, 8


@pytest.fixture(autouse=True)
def own_cache_and_no_gpu(tmp_path, monkeypatch):
    monkeypatch.setenv("SETFR_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(devices, "gpu_count", lambda: 0)


@pytest.fixture
def sha256():
    return lambda path: hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.fixture
def crops():
    return np.random.default_rng(1).integers(0, 256, (7, SIZE, SIZE, 3), dtype=np.uint8)


@pytest.fixture
def linear(tmp_path):
    """Makes an ONNX model that is one matrix product, with `expected`, the same in plain float64."""

    def make(name="model.onnx", batch="n", seed=0, channels_last=False, scale=1.0, **save):
        weights = (scale * np.random.default_rng(seed).normal(size=(3 * SIZE * SIZE, DIM))).astype(np.float32)
        shape = [batch, SIZE, SIZE, 3] if channels_last else [batch, 3, SIZE, SIZE]
        graph = helper.make_graph(
            [helper.make_node("Flatten", ["x"], ["flat"]), helper.make_node("MatMul", ["flat", "w"], ["y"])],
            "linear",
            [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)],
            [helper.make_tensor_value_info("y", TensorProto.FLOAT, [batch, DIM])],
            [numpy_helper.from_array(weights, "w")],
        )
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), path, **save)

        def expected(pixels, mean=127.5, std=127.5):
            scaled = (pixels.astype(float) - mean) / std
            return (scaled if channels_last else scaled.transpose(0, 3, 1, 2)).reshape(len(pixels), -1) @ weights

        return SimpleNamespace(path=str(path), expected=expected)

    return make


@pytest.fixture
def photos(tmp_path):
    """Forty random pictures. `crops` is what `matrices` cut from them: a shift by whole pixels."""
    pixels = np.random.default_rng(2).integers(0, 256, (40, 20, 24, 3), dtype=np.uint8)
    paths = [str(tmp_path / f"{number}.png") for number in range(len(pixels))]
    for path, picture in zip(paths, pixels, strict=True):
        Image.fromarray(picture).save(path)
    matrices = np.tile([[1.0, 0, -3], [0, 1, -2]], (len(paths), 1, 1))
    return SimpleNamespace(paths=paths, matrices=matrices, pixels=pixels, crops=pixels[:, 2:18, 3:19])


@pytest.fixture
def run_extract(tmp_path_factory, tmp_path, sha256):
    """Runs the stage on (template, face, row) members, always with the same work folder, and reads its output."""
    from setfr_stages import extract

    def run(encoder, members, paths=None, matrices=None, unusable=(), limit=0.2, code="1", subjects=None, **execution):
        folder = tmp_path_factory.mktemp("job")
        members = pl.DataFrame(members, dict.fromkeys(["template", "face", "row"], pl.Int32), orient="row")
        count = members["face"].max() + 1
        faces = pl.DataFrame({"face": np.arange(count, dtype=np.int32)})
        stats = [os.stat(path) if os.path.exists(path) else None for path in paths or []]
        transforms = np.zeros((count, 6)) if matrices is None else matrices.reshape(-1, 6)
        tables = {
            "index/members": members.with_columns(medium="face", quality=pl.col("row").cast(pl.Float32) / 100),
            "detect/faces": faces.with_columns(score=pl.when(pl.col("face") > 0).then(pl.lit(0.5, pl.Float32))),
            "align/faces": faces.with_columns(
                usable=~pl.col("face").is_in(list(unusable)), **{f"m{n}": transforms[:, n] for n in range(6)}
            ),
        }
        if paths:
            tables["index/faces"] = faces.with_columns(
                path=pl.Series(paths),
                frame=pl.lit(None, pl.Int32),
                file_size=pl.Series([stat and stat.st_size for stat in stats]),
                file_mtime=pl.Series([stat and stat.st_mtime_ns for stat in stats]),
            )
        if subjects:
            tables["index/templates"] = pl.DataFrame({"template": faces["face"], "subject": subjects})
        for name, table in tables.items():
            write_table(table, folder / f"{name}.parquet")
        write_json({"root": str(tmp_path), "source_rows": members["row"].max() + 1}, folder / "index/index.json")
        if "hash" not in encoder:
            encoder = resolve_encoder(EncoderSettings(**encoder), False, sha256)
        inputs = {name: folder / name for name in ("index", "detect", "align")}
        plan = {"encoder": encoder, "max_failures": limit, "code": code}
        job = Job(plan, folder / "out", inputs, tmp_path / "work", Execution(**execution))
        job.out.mkdir()
        extract.run(job)
        parts = [read_arrow(part) for part in sorted(job.out.glob("part-*.parquet"))]
        return SimpleNamespace(
            parts=parts,
            table=pl.concat(pl.DataFrame(part) for part in parts),
            vectors=np.concatenate([as_matrix(part["embedding"]) for part in parts]),
            failures=read_table(job.out / "failures.parquet"),
            summary=read_json(job.out / "extract.json"),
        )

    return run
