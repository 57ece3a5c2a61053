"""SCRFD (Guo, Deng, Lattas and Zafeiriou, 2021), insightface's detector, from its ONNX file."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from setfr.encoders.onnx_runtime import CPU, CUDA, open_session
from setfr.errors import InputError
from setfr.faces.align import Floats, centres_and_sides
from setfr.faces.choose import Detections, intersections, unsuppressed
from setfr.faces.detectors import SCRFD_DOUBT
from setfr.faces.images import Pixels
from setfr.hardware import DeviceError, choose_device

# insightface's own values. It searches at two sizes, since the network misses faces that are very large.
SMALL_SIDE, USUAL_SIDE = 128, 640
MIN_SCORE = 0.5
MAX_OVERLAP = 0.4
_LEVELS = {9: ((8, 16, 32), 2), 15: ((8, 16, 32, 64, 128), 1)}
"""By the number of outputs: each level's stride, and the anchors in a cell."""
_COLUMNS = (1, 4, 10)  # A score, the distances to four edges, and five points.


class Scrfd:
    """Finds every face of at least `min_face` pixels. Threads may share one detector."""

    batch_pixels = 1_000_000
    doubt = SCRFD_DOUBT

    def __init__(self, path: str, min_face: int = 20, device: str = "cpu") -> None:
        self.min_face = min_face
        self._session = _session(path, device)
        inputs, outputs = self._session.get_inputs(), self._session.get_outputs()
        columns = [output.shape[-1] if output.shape else None for output in outputs]
        if (
            len(inputs) != 1
            or len(outputs) not in _LEVELS
            or columns != np.repeat(_COLUMNS, len(outputs) // 3).tolist()
        ):
            raise InputError(
                f"detect.path: {path} is no SCRFD model with landmarks, which has 9 or 15 outputs: scores, boxes and "
                f"points at each stride. This one has {len(outputs)}. Use det_10g.onnx, or one with kps in its name."
            )
        self._strides, self._anchors = _LEVELS[len(outputs)]
        self._input, (rows, columns) = inputs[0].name, inputs[0].shape[2:]
        self._fixed = (rows, columns) if isinstance(rows, int) and isinstance(columns, int) and rows > 0 else None

    def __call__(self, pictures: Sequence[Pixels], quick: bool = False) -> list[Detections]:
        """The faces in each RGB picture, surest first."""
        return [self._detect(picture, quick) for picture in pictures]

    def _detect(self, picture: Pixels, quick: bool) -> Detections:
        faces = Detections.joined([self._candidates(picture, *canvas) for canvas in self._canvases(picture, quick)])
        faces = faces.take(np.argsort(-faces.scores, kind="stable"))
        whole = faces.boxes + np.array([0, 0, 1, 1])  # insightface counts both edges' pixels.
        shared = intersections(whole[:, None], whole)
        areas = shared.diagonal()
        faces = faces.take(unsuppressed(shared > MAX_OVERLAP * (areas[:, None] + areas - shared)))
        return faces.take(centres_and_sides(faces.boxes)[1].max(axis=1) >= self.min_face)

    def _canvases(self, picture: Pixels, quick: bool) -> list[tuple[int, int]]:
        """The (rows, columns) to fit the picture into. A large one is not shrunk, or small faces would go."""
        if self._fixed:
            return [self._fixed]
        step = self._strides[-1]
        rows, columns = (math.ceil(side / step) * step for side in picture.shape[:2])
        usual = (max(rows, USUAL_SIDE), max(columns, USUAL_SIDE))
        return [(SMALL_SIDE, SMALL_SIDE), (rows, columns) if quick else usual]

    def _candidates(self, picture: Pixels, rows: int, columns: int) -> Detections:
        size = np.array(picture.shape[1::-1])
        shown = np.maximum(size * (np.array([columns, rows]) / size).min() + 1e-6, 1).astype(int)
        canvas = np.zeros((3, rows, columns), np.float32)
        canvas[:, : shown[1], : shown[0]] = cv2.resize(picture, shown.tolist()).transpose(2, 0, 1)
        out, levels = self._session.run(None, {self._input: (canvas[None] - 127.5) / 128}), len(self._strides)
        return Detections.joined(
            [self._decode(out[level::levels], stride, columns) for level, stride in enumerate(self._strides)]
        ).moved(size / shown, np.zeros(2))

    def _decode(self, outputs: Sequence[Floats], stride: int, columns: int) -> Detections:
        """One level's faces. Its anchors go row by row, and all distances are in strides from the anchor's corner."""
        scores, edges, points = outputs
        (anchors,) = np.nonzero(scores.ravel() >= MIN_SCORE)
        corners = np.column_stack(np.divmod(anchors // self._anchors, columns // stride)[::-1])
        boxes = np.tile(corners, 2) + edges.reshape(-1, 4)[anchors] * (-1, -1, 1, 1)
        five = corners[:, None] + points.reshape(-1, 5, 2)[anchors]
        return Detections(boxes * stride, five * stride, scores.ravel()[anchors].astype(float))


def _session(path: str, device: str) -> Any:
    if choose_device(device, "face detection", with_torch=False) == "cuda":
        try:
            return open_session(path, [CUDA], {}, 0)
        except DeviceError as error:
            if device == "cuda":
                raise
            warnings.warn(f"There is a GPU, but SCRFD runs on the CPU. {error}", stacklevel=2)
    return open_session(path, [CPU], {}, 0)
