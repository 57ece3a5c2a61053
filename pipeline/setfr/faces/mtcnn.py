"""The MTCNN cascade, batched over pictures and candidates, the same on the CPU and on CUDA.

Every resize, for the pyramid and for the candidates' patches alike, is read off one summed-area
table, so a batch needs no loop over boxes and its pixels never leave the device.
"""

from __future__ import annotations

import math
import threading
from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional
from torchvision.ops import batched_nms

from setfr.faces.choose import Detections, intersections, unsuppressed
from setfr.faces.detectors import MTCNN_DOUBT
from setfr.faces.images import Pixels
from setfr.faces.networks import Network
from setfr.hardware import choose_device

_CELL = 12  # The side that the proposal network sees, at a stride of 2.
_PYRAMID_STEP = 0.709
_MIRRORED = [1, 0, 2, 4, 3]  # The eyes and the corners of the mouth change sides.
# Pixels in one batch of pictures, and in one call of a network: a CPU wants them in its cache.
_BATCH_PIXELS = {"cpu": 320_000, "cuda": 16_000_000}
_CALL_PIXELS = {"cpu": 60_000, "cuda": 8_000_000}
_GPU_TURNS = threading.Semaphore(2)  # Bounds the GPU's memory however many threads decode.


class Mtcnn:
    """Finds every face of at least about `min_face` pixels. Threads may share one detector."""

    doubt = MTCNN_DOUBT

    def __init__(self, min_face: int = 20, thresholds: Sequence[float] = (0.6, 0.7, 0.7), device: str = "cpu") -> None:
        self.min_face = min_face
        self.device = torch.device(choose_device(device, "face detection", with_torch=True))
        self.batch_pixels = _BATCH_PIXELS[self.device.type]
        self._logits = [math.log(p / (1 - p)) for p in thresholds]
        self._pnet, self._rnet, self._onet = (Network(name, self.device) for name in ("pnet", "rnet", "onet"))

    def __call__(self, pictures: Sequence[Pixels], quick: bool = False) -> list[Detections]:
        """The faces in each RGB picture, surest first. Pictures of one size share a batch."""
        by_size: dict[tuple[int, ...], list[int]] = defaultdict(list)
        for number, picture in enumerate(pictures):
            by_size[picture.shape].append(number)
        found: dict[int, Detections] = {}
        for (height, width, _), numbers in by_size.items():
            step = max(1, self.batch_pixels // (height * width))
            for start in range(0, len(numbers), step):
                batch = numbers[start : start + step]
                found.update(zip(batch, self._fit([pictures[n] for n in batch]), strict=True))
        return [found[number] for number in range(len(pictures))]

    def _fit(self, pictures: list[Pixels]) -> list[Detections]:
        """Run a batch, in halves if the GPU's memory does not hold it."""
        try:
            with _GPU_TURNS if self.device.type == "cuda" else nullcontext():
                return self._cascade(pictures)
        except torch.OutOfMemoryError:
            if len(pictures) == 1:
                raise
        half = len(pictures) // 2
        return self._fit(pictures[:half]) + self._fit(pictures[half:])

    @torch.inference_mode()
    def _cascade(self, pictures: list[Pixels]) -> list[Detections]:
        if min(pictures[0].shape[:2]) < self.min_face:
            return [Detections.none() for _ in pictures]
        table = AreaTable(torch.from_numpy(np.stack(pictures)).to(self.device))
        boxes, owners = self._propose(table)

        out = self._judge(self._rnet, table, boxes, owners, 24)
        keep = torch.nonzero(out[:, -1] > self._logits[1])[:, 0]
        keep = keep[_suppress(boxes[keep], out[keep, -1], owners[keep], 0.7)]
        boxes, owners = _square(_shift(boxes[keep], out[keep])), owners[keep]

        out = self._judge(self._onet, table, boxes, owners, 48)
        boxes, scores = _shift(boxes, out), out[:, -1].sigmoid().cpu().numpy()
        found = boxes.cpu().numpy()
        passed = torch.where(out[:, -1] > self._logits[2], owners, -1).cpu().numpy()
        kept = [_not_nested(found, scores, np.flatnonzero(passed == number)) for number in range(len(pictures))]
        final = np.concatenate(kept).tolist()
        points = np.empty((len(found), 5, 2))
        points[final] = self._landmarks(table, _square(boxes[final]), owners[final]).cpu().numpy()
        return [Detections(found, points, scores).take(rows) for rows in kept]

    def _landmarks(self, table: AreaTable, boxes: Tensor, owners: Tensor) -> Tensor:
        """Five points (n, 5, 2): the mean of the last network's on each face's final box and on its mirror image.

        This is steadier than the points that came with the rough candidate box.
        """
        patches = table.patches(boxes, owners, 48)
        out = self._onet(torch.cat([patches, patches.flip(3)])).double()
        plain, mirrored = out[:, 4:14].reshape(2, len(boxes), 2, 5).mT
        mirrored[..., 0] = 1 - mirrored[..., 0]
        return boxes[:, None, :2] + (boxes[:, 2:] - boxes[:, :2])[:, None] * (plain + mirrored[:, _MIRRORED]) / 2

    def _propose(self, table: AreaTable) -> tuple[Tensor, Tensor]:
        """Square candidate boxes (n, 4) from the pyramid, and the picture (n,) each lies in."""
        levels: list[tuple[Tensor, Tensor, Tensor, Tensor]] = []
        scale = _CELL / self.min_face
        while min(table.height, table.width) * scale >= _CELL - 1e-9:
            rows, columns = math.ceil(table.height * scale), math.ceil(table.width * scale)
            step = max(1, _CALL_PIXELS[self.device.type] // (rows * columns))
            out = torch.cat([self._pnet(x) for x in table.resized(rows, columns).split(step)])
            owners, y, x = torch.nonzero(out[..., -1] > self._logits[0], as_tuple=True)
            corners = 2 * torch.stack([x, y], dim=1).double()
            boxes = torch.cat([corners, corners + _CELL], dim=1)
            boxes[:, 0::2] *= table.width / columns
            boxes[:, 1::2] *= table.height / rows
            groups = owners + table.count * len(levels)
            levels.append((boxes, out[owners, y, x].double(), owners, groups))
            scale *= _PYRAMID_STEP
        boxes, out, owners, groups = (torch.cat(parts) for parts in zip(*levels, strict=True))
        keep = _suppress(boxes, out[:, -1], groups, 0.5)
        keep = keep[_suppress(boxes[keep], out[keep, -1], owners[keep], 0.7)]
        return _square(_shift(boxes[keep], out[keep])), owners[keep]

    def _judge(self, network: Network, table: AreaTable, boxes: Tensor, owners: Tensor, side: int) -> Tensor:
        """A network's outputs on the `side` x `side` patch of every box."""
        step = _CALL_PIXELS[self.device.type] // side**2
        parts = zip(boxes.split(step), owners.split(step), strict=True)
        return torch.cat([network(table.patches(*part, side)) for part in parts]).double()


class AreaTable:
    """Exact area resampling of pictures (n, height, width, 3), scaled as the networks expect.

    Interpolating a summed-area table bilinearly gives the integral up to any fractional corner,
    and a cell's mean is a difference of four of those. Beyond the picture is black.
    """

    def __init__(self, pictures: Tensor) -> None:
        self.count, self.height, self.width, _ = pictures.shape
        shape = (3, self.count, self.height + 1, self.width + 1)
        self._sums = torch.empty(shape, dtype=torch.float64, device=pictures.device)
        self._sums[:, :, 0] = self._sums[:, :, :, 0] = 0
        for channel, plane in enumerate(pictures.unbind(3)):  # Quicker than one permuted copy.
            self._sums[channel, :, 1:, 1:] = plane
        self._sums.cumsum_(3).cumsum_(2)

    def resized(self, rows: int, columns: int) -> Tensor:
        """Every whole picture, as (n, 3, rows, columns)."""
        planes = self._sums.flatten(0, 1)[:, None]  # With more channels PyTorch would copy the whole table.
        sums = functional.interpolate(planes, (rows + 1, columns + 1), mode="bilinear", align_corners=True)
        return _means(sums.reshape(3, self.count, rows + 1, columns + 1), self.height * self.width / (rows * columns))

    def patches(self, boxes: Tensor, owners: Tensor, side: int) -> Tensor:
        """Each of `boxes` (m, 4) from its picture in `owners` (m,), as (m, 3, side, side)."""
        steps = torch.linspace(0, 1, side + 1, dtype=torch.float64, device=boxes.device)
        sides = boxes[:, 2:] - boxes[:, :2]
        x = (boxes[:, :1] + sides[:, :1] * steps).clamp(0, self.width)
        y = (boxes[:, 1:2] + sides[:, 1:] * steps).clamp(0, self.height)
        # The tables are stacked into one tall one, which `grid_sample` spans from -1 to 1.
        tall = self._sums.flatten(1, 2)[None]
        x = x * (2 / self.width) - 1
        y = (y + owners[:, None] * (self.height + 1)) * (2 / (tall.shape[2] - 1)) - 1
        grid = torch.stack(torch.broadcast_tensors(x[:, None, :], y[:, :, None]), dim=-1)
        sums = functional.grid_sample(tall, grid.flatten(0, 1)[None], align_corners=True)
        areas = sides.prod(dim=1)[:, None, None] / side**2
        return _means(sums.reshape(3, len(boxes), side + 1, side + 1), areas)


def _means(sums: Tensor, area: Tensor | float) -> Tensor:
    """Network input (n, 3, rows, columns) from integrals (3, n, rows + 1, columns + 1)."""
    cells = sums.diff(dim=2).diff(dim=3).div_(128 * area).float().sub_(127.5 / 128)
    return cells.transpose(0, 1)


def _shift(boxes: Tensor, out: Tensor) -> Tensor:
    """Move the boxes' edges by a network's offsets, which are shares of the sides."""
    return boxes + out[:, :4] * (boxes[:, 2:] - boxes[:, :2]).repeat(1, 2)


def _square(boxes: Tensor) -> Tensor:
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    half = (boxes[:, 2:] - boxes[:, :2]).amax(dim=1, keepdim=True).clamp(min=1) / 2
    return torch.cat([centres - half, centres + half], dim=1)


def _suppress(boxes: Tensor, scores: Tensor, groups: Tensor, overlap: float) -> Tensor:
    """Non-maximum suppression within each group; the indices that stay."""
    if len(boxes):  # torchvision keeps groups apart by offsets that assume no negative corner.
        boxes = boxes - boxes.min()
    # Cells two strides apart overlap by exactly a half. Rounding, which varies with the batch, must not decide them.
    keep: Tensor = batched_nms(boxes, scores, groups, overlap + 1e-6)
    return keep


def _not_nested(boxes: NDArray[np.float64], scores: NDArray[np.float64], rows: NDArray[np.intp]) -> NDArray[np.intp]:
    """The `rows`, surest first, less any that shares 70% of the smaller box with a surer one."""
    rows = rows[np.argsort(-scores[rows], kind="stable")]
    shared = intersections(boxes[rows, None], boxes[None, rows])
    areas = shared.diagonal()
    return rows[unsuppressed(shared > 0.7 * np.minimum.outer(areas, areas)) & (areas > 0)]
