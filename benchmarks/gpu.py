"""Check and time the GPU paths on one GPU. Needs no Dask, DVC, pydantic or polars, and no installation.

    PYTHONPATH=pipeline python benchmarks/gpu.py [--data LFW_200] [--model MODEL.onnx] [--peer DIR]

Timing uses ArcFace's ResNet-100 with random weights. Agreement with the CPU is checked on MODEL.onnx (ArcFace's input),
else on that network. LFW_200 holds `images/` and `reference_landmarks.csv`; without it the sample's photos are used and
MTCNN is skipped. DIR is a checkout of facenet-pytorch. `--device cpu --blocks 1 1 1 1 --faces 64 --batch 8` rehearses
the script without a GPU. The exit status is 1 if a path fails or disagrees; a missed speed target is only reported.
"""

import argparse
import csv
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from setfr.encoders.decoders import Decoders
from setfr.encoders.encoder import MIN_COSINE, Encoder
from setfr.encoders.runner import cosines
from setfr.encoders.spec import ModelSpec, Placement
from setfr.encoders.stream import embed_files
from setfr.errors import InputError
from setfr.faces.align import Floats, five_point_transforms, whole_image_transform
from setfr.faces.images import read_image
from setfr.hardware import core_count

HERE = Path(__file__).resolve().parent
RUNTIMES = (("onnxruntime", "fp32"), ("torch", "fp16"))
SHARD = 16_384
TARGET = 2.5

Faces = tuple[list[str], Floats]


def export_resnet(blocks: list[int], path: Path) -> Path:
    """ArcFace's residual network; blocks of 3, 13, 30 and 3 make ResNet-100."""
    import torch  # Not at the top: every decoding process imports this file.
    from torch import nn

    from setfr.encoders.export import export_onnx

    class Block(nn.Module):
        def __init__(self, before: int, width: int, stride: int) -> None:
            super().__init__()
            self.residual = nn.Sequential(
                nn.BatchNorm2d(before),
                *convolution(before, width, 3, 1),
                nn.PReLU(width),
                *convolution(width, width, 3, stride),
            )
            self.shortcut = nn.Sequential(*(convolution(before, width, 1, stride) if stride > 1 else []))

        def forward(self, images: torch.Tensor) -> torch.Tensor:
            return self.residual(images) + self.shortcut(images)

    def convolution(before: int, width: int, kernel: int, stride: int) -> list[nn.Module]:
        return [nn.Conv2d(before, width, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(width)]

    torch.manual_seed(0)
    layers, before = [*convolution(3, 64, 3, 1), nn.PReLU(64)], 64
    for width, count in zip((64, 128, 256, 512), blocks, strict=True):
        layers += [Block(before, width, 2), *(Block(width, width, 1) for _ in range(count - 1))]
        before = width
    network = nn.Sequential(*layers, nn.BatchNorm2d(512), nn.Flatten(), nn.Linear(512 * 7 * 7, 512))
    with torch.no_grad():
        network(torch.randn(2, 3, 112, 112))  # Distinct statistics, or the exporter would merge the layers' weights.
    return export_onnx(network, path)


def read_faces(data: Path | None) -> Faces:
    if data is None:
        photos = sorted(map(str, (HERE.parent / "data_manifests" / "sample" / "images").glob("*.jpg")))
        height, width, _ = read_image(photos[0]).shape
        return photos, whole_image_transform(width, height, 112)[None].repeat(len(photos), axis=0)
    with open(data / "reference_landmarks.csv", newline="", encoding="utf-8") as file:
        rows = list(csv.reader(file))[1:]
    points = np.array([row[1:] for row in rows], dtype=float).reshape(-1, 5, 2)
    return [str(data / "images" / row[0]) for row in rows], five_point_transforms(points)


def repeated(faces: Faces, count: int) -> tuple[list[str], list[None], Floats]:
    rows = np.arange(count) % len(faces[0])
    return [faces[0][row] for row in rows], [None] * count, faces[1][rows]


def model_rate(encoder: Encoder, count: int) -> float:
    """Faces a second through the model alone, from a prepared batch in host memory."""
    batch = encoder.runner.prepare(np.zeros((encoder.batch_size, 112, 112, 3), np.uint8))
    encoder.runner.run(batch)
    rounds, started = max(1, count // len(batch)), time.perf_counter()
    for _ in range(rounds):
        encoder.runner.run(batch)
    return rounds * len(batch) / (time.perf_counter() - started)


def file_rate(encoder: Encoder, faces: Faces, count: int, decoders: Decoders, folder: Path) -> float:
    """Faces a second from JPEG files to Parquet. As in `extract`, a shard is written while the next is embedded."""

    def write(embeddings: np.ndarray, path: Path) -> None:
        column = pa.FixedSizeListArray.from_arrays(pa.array(embeddings.reshape(-1)), embeddings.shape[1])
        pq.write_table(pa.table({"embedding": column}), path, compression="none", use_dictionary=False)

    embed_files(encoder, *repeated(faces, min(count, 2048)), decoders)  # Compiles, and starts the decoders.
    started, writes = time.perf_counter(), []
    with ThreadPoolExecutor(1) as writer:
        for start in range(0, count, SHARD):
            embeddings, failures = embed_files(encoder, *repeated(faces, min(SHARD, count - start)), decoders)
            if failures:
                raise InputError(next(iter(failures.values()))[1])
            writes.append(writer.submit(write, embeddings, folder / f"{start}.parquet"))
    for each in writes:
        each.result()
    return count / (time.perf_counter() - started)


def check_agreement(model: Path, faces: Faces, count: int, placement: Placement, decoders: Decoders) -> bool:
    rows, fine = repeated(faces, count), True
    expected = embed_files(Encoder(ModelSpec(str(model)), Placement("cpu")), *rows).embeddings
    for runtime, precision in RUNTIMES:
        encoder = Encoder(ModelSpec(str(model), runtime=runtime, precision=precision, compile=True), placement)
        lowest = cosines(embed_files(encoder, *rows, decoders).embeddings, expected).min()
        print(f"{encoder.runner.provider}: lowest cosine to the CPU over {count} faces is {lowest:.6f}", flush=True)
        fine &= bool(lowest >= MIN_COSINE)
    return fine


def time_runtimes(model: Path, faces: Faces, count: int, placement: Placement, decoders: Decoders) -> None:
    baseline = model_rate(Encoder(ModelSpec(str(model)), Placement(placement.device, 64)), count // 8)
    print(f"\n| Path | Faces/s | Of the first row (target {TARGET}x from files) |\n|---|---|---|")
    print(f"| Model alone, fp32, batch 64 | {baseline:,.0f} | 1.00x |", flush=True)
    for runtime, precision in RUNTIMES:
        encoder = Encoder(ModelSpec(str(model), runtime=runtime, precision=precision, compile=True), placement)
        rates = {"JPEG to Parquet": file_rate(encoder, faces, count, decoders, model.parent)}
        rates["Model alone"] = model_rate(encoder, count // 8)
        for name, rate in rates.items():
            how = f"{encoder.runner.provider}, batch {encoder.batch_size}"
            print(f"| {name}, {how} | {rate:,.0f} | {rate / baseline:.2f}x |", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, metavar="LFW_200")
    parser.add_argument("--model", type=Path, metavar="MODEL.onnx")
    parser.add_argument("--peer", type=Path, metavar="DIR")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--faces", type=int, default=4 * SHARD, help="how many to time; photos repeat")
    parser.add_argument("--batch", type=int)
    parser.add_argument("--blocks", type=int, nargs=4, default=[3, 13, 30, 3])
    args = parser.parse_args()

    faces, placement = read_faces(args.data), Placement(args.device, args.batch)
    with tempfile.TemporaryDirectory() as folder, closing(Decoders.for_cores(core_count(), 112)) as decoders:
        resnet = export_resnet(args.blocks, Path(folder) / "resnet.onnx")
        try:
            checked = min(args.faces, 1000 if args.model else 64)
            fine = check_agreement(args.model or resnet, faces, checked, placement, decoders)
            time_runtimes(resnet, faces, args.faces, placement, decoders)
        except InputError as error:
            print(f"Failed: {error}", flush=True)
            fine = False
    if args.data:
        print(flush=True)
        options = [
            "--device",
            args.device,
            "--photos",
            min(args.faces, 4000),
            *(["--peer", args.peer] * bool(args.peer)),
        ]
        fine &= subprocess.call([sys.executable, *map(str, [HERE / "detection.py", args.data, *options])]) == 0
    return 0 if fine else 1


if __name__ == "__main__":
    sys.exit(main())
