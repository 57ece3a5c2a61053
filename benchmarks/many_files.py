"""Time a run with nothing stale, and a new λ, on a dataset with as many image files as IJB-C has.

The dataset is make_ijb_shaped.py's, with a tiny picture for each face and an encoder that costs nothing.
It needs 3 GB of disk, and its first run takes several minutes.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from pipeline_speed import HERE, SETFR, measure, median, row

from setfr.faces.align import ARCFACE_POINTS

SIDE, DIM = 16, 32


def write_dataset(root: Path, scale: float) -> list[Path]:
    measure(sys.executable, HERE / "make_ijb_shaped.py", root, "--scale", scale, "--dim", 8)
    meta, crops = root / "IJBC/meta", root / "IJBC/loose_crop"
    names = [line.split()[0] for line in (meta / "ijbc_face_tid_mid.txt").read_text().splitlines()]
    points = " ".join(f"{value:.3f}" for value in (ARCFACE_POINTS * SIDE / 112 + 0.25).ravel())
    (meta / "ijbc_name_5pts_score.txt").write_text("".join(f"{name} {points} 1\n" for name in names))
    crops.mkdir()
    random = np.random.default_rng(0)
    for name in names:
        (crops / name).write_bytes(f"P5 {SIDE} {SIDE} 255\n".encode() + random.bytes(SIDE * SIDE))
    return [crops / name for name in names]


def write_encoder(path: Path) -> None:
    weights = np.random.default_rng(0).standard_normal((3 * SIDE * SIDE, DIM)).astype("f4")
    graph = helper.make_graph(
        [helper.make_node("Flatten", ["crops"], ["flat"]), helper.make_node("MatMul", ["flat", "w"], ["embedding"])],
        "projection",
        [helper.make_tensor_value_info("crops", TensorProto.FLOAT, ["n", 3, SIDE, SIDE])],
        [helper.make_tensor_value_info("embedding", TensorProto.FLOAT, ["n", DIM])],
        [numpy_helper.from_array(weights, "w")],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9), path)


def bare_check(files: list[str]) -> float:
    """The least that noticing a changed file can cost."""
    started = time.perf_counter()
    for file in files:
        os.stat(file)
    return time.perf_counter() - started


def main(scratch: Path, scale: float) -> None:
    files, workspace = list(map(str, write_dataset(scratch / "data", scale))), scratch / "workspace"
    write_encoder(scratch / "model.onnx")
    measure(SETFR, "init", workspace)
    settings = ["dataset=ijbc", f"dataset.root={scratch / 'data'}", "compute.batch_size=256"]
    settings += ["encoder=onnx", f"encoder.path={scratch / 'model.onnx'}", f"encoder.size={SIDE}"]
    print(f"{len(files):,} files\n\n| Work | Seconds | Peak GB | Ratio | Target |\n|---|---|---|---|---|")
    row("First run", measure(SETFR, "run", *settings, cwd=workspace), "", "")
    bare = statistics.median(bare_check(files) for _ in range(3))
    idle = median([measure(SETFR, "run", cwd=workspace) for _ in range(5)])
    row("A run with nothing stale (median of 5)", idle, f"{idle.seconds / bare:.1f}× a bare `stat` of each", "≤ 6 s")
    rerun = median([measure(SETFR, "run", f"aggregate.lambda={lam}", cwd=workspace) for lam in (0.3, 0.5, 2)])
    row("A new λ, to the report (median of 3)", rerun, "", "")
    with open(files[0], "ab") as file:
        file.write(b"edited")
    row("One edited photo, to the report", measure(SETFR, "run", cwd=workspace), "", "")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--keep", type=Path, help="a new folder to work in, which is left in place")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        main((options.keep or Path(folder)).absolute(), options.scale)
