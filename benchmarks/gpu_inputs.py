"""The network and the datasets that gpu.py times."""

import csv
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from setfr.faces.align import Floats, points_from_boxes
from setfr.faces.columns import POINTS
from setfr_stages.storage.template import sample_photos

PEOPLE = 200
TEMPLATES = 4000  # All their pairs are about as many as IJB-B's.

Faces = tuple[list[Path], Floats]
"""Photos, and their five points (n, 5, 2)."""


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
        photos = [photo for own in sample_photos().values() for photo in own]
        return photos, points_from_boxes([[24, 30, 100, 128]] * len(photos))
    with open(data / "reference_landmarks.csv", newline="", encoding="utf-8") as file:
        rows = list(csv.reader(file))[1:]
    points = np.array([row[1:] for row in rows], dtype=float).reshape(-1, 5, 2)
    return [data.absolute() / "images" / row[0] for row in rows], points


def write_dataset(root: Path, faces: Faces, count: int, *, points: bool = False, resized: bool = False) -> Path:
    """A manifest of `count` files. Photos repeat, with other bytes at the end, since equal files are one face.

    `resized` gives the first 10,000 a size each, of 200 to 299 pixels a side.
    """
    root.mkdir()
    rows = [["subject", "template", "path", *(POINTS if points else ())]]
    for number in range(count):
        source, file = number % len(faces[0]), root / f"{number}.jpg"
        if resized:
            size = (200 + number % 100, 200 + (number + number // 100) % 100)
            ImageOps.fit(Image.open(faces[0][source]), size).save(file, quality=90)
        else:
            file.write_bytes(faces[0][source].read_bytes() + str(number).encode())
        template = number % TEMPLATES
        rows.append([template // 2 % PEOPLE, template, file.name, *(faces[1][source].ravel() if points else ())])
    with open(root / "manifest.csv", "w", newline="", encoding="utf-8") as manifest:
        csv.writer(manifest).writerows(rows)
    return root
