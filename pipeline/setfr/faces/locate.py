"""From files to the subject's face in each, or the reason why there is none."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from setfr.faces.align import Floats, centres_and_sides
from setfr.faces.choose import Detections, dominant, overlapping
from setfr.faces.crops import read_pictures
from setfr.faces.images import ImageError, Pixels
from setfr.faces.track import Tracker

if TYPE_CHECKING:
    from setfr.faces.mtcnn import Mtcnn

FALLBACK_SCORE = 0.1
MIN_BOX_SIDE = 8
# A given box is searched in a square of twice its side, resized to this many smallest faces a side.
# Faces from a quarter of the box upwards are found, and all such squares share a batch.
_BOX_VIEW = 8


@dataclass(frozen=True)
class Wanted:
    """A face to find. Frames of a video with equal `track` (and no box) show one person."""

    path: str
    frame: int | None = None
    box: tuple[float, float, float, float] | None = None
    track: Hashable = None


@dataclass(frozen=True)
class Finding:
    """The outcome for one wanted face: `box` (4,) and `points` (5, 2) in the picture's pixels."""

    status: str
    detail: str | None = None
    box: Floats | None = None
    points: Floats | None = None
    score: float | None = None


@dataclass(frozen=True)
class _View:
    """What the detector is shown for one row. Its (x, y) is the picture's `origin + scale * (x, y)`."""

    row: int
    pixels: Pixels
    scale: Floats
    origin: Floats
    box: Floats | None = None


def locate(detector: Mtcnn, wanted: Sequence[Wanted], max_side: int = 1600) -> list[Finding]:
    """A finding for each wanted face. No bad file raises an error.

    With a box, the face that overlaps it is taken, else the box itself. Without, the dominant face
    of a still, or the dominant track of a video. Pictures are searched at no more than `max_side`.
    """
    findings: dict[int, Finding] = {}
    trackers: dict[Hashable, Tracker] = defaultdict(Tracker)
    sightings: dict[Hashable, list[tuple[int, Detections]]] = defaultdict(list)
    for views in _batches(detector, wanted, max_side, findings):
        for view, seen in zip(views, detector([view.pixels for view in views]), strict=True):
            want, faces = wanted[view.row], seen.moved(view.scale, view.origin)
            if view.box is not None:
                fallback = Finding("box_fallback", "No face found in the box.", view.box, None, FALLBACK_SCORE)
                findings[view.row] = _detected(faces, overlapping(faces, view.box)) or fallback
            elif want.frame is None:
                height, width = view.pixels.shape[:2]
                findings[view.row] = _detected(faces, dominant(seen, width, height)) or _no_face(faces)
            else:
                trackers[want.path, want.track].add(view.pixels, seen)
                sightings[want.path, want.track].append((view.row, faces))
    for video, tracker in trackers.items():
        for (row, faces), subject in zip(sightings[video], tracker.subject(), strict=True):
            findings[row] = _detected(faces, subject) or _no_face(faces)
    return [findings[row] for row in range(len(wanted))]


def _batches(
    detector: Mtcnn, wanted: Sequence[Wanted], max_side: int, failures: dict[int, Finding]
) -> Iterator[list[_View]]:
    """Views, a batch's worth of pixels at a time. Rows that cannot be shown go into `failures`."""
    views: list[_View] = []
    pixels = 0
    for rows, picture in read_pictures([want.path for want in wanted], [want.frame for want in wanted]):
        for row in rows:
            view: _View | Finding
            if isinstance(picture, ImageError):
                view = Finding(picture.status, str(picture).removeprefix(f"{wanted[row].path}: "))
            elif wanted[row].box is None:
                view = _whole_view(row, picture, detector.min_face, max_side)
            else:
                view = _box_view(row, picture, np.array(wanted[row].box), _BOX_VIEW * detector.min_face)
            if isinstance(view, Finding):
                failures[row] = view
                continue
            area = view.pixels.size // 3
            if views and pixels + area > detector.batch_pixels:
                yield views
                views, pixels = [], 0
            views.append(view)
            pixels += area
    if views:
        yield views


def _whole_view(row: int, picture: Pixels, min_face: int, max_side: int) -> _View | Finding:
    size = np.array(picture.shape[1::-1])
    if size.min() < min_face:
        return Finding("too_small", f"The picture is {size[0]} x {size[1]}; the smallest face is {min_face} pixels.")
    shown = np.maximum(np.round(size * min(1, max_side / size.max())), 1).astype(int)
    return _View(row, _resize(picture, shown), size / shown, np.zeros(2))


def _box_view(row: int, picture: Pixels, given: Floats, side: int) -> _View | Finding:
    size = np.array(picture.shape[1::-1])
    box = np.clip(given, 0, np.tile(size, 2))
    centre, sides = centres_and_sides(box)
    given_sides = centres_and_sides(given)[1]
    if not given_sides.min() >= MIN_BOX_SIDE:
        return Finding("too_small", f"The box is {given_sides[0]:g} x {given_sides[1]:g} pixels.")
    if sides.min() < MIN_BOX_SIDE or sides.prod() < given_sides.prod() / 4:
        return Finding(
            "box_outside",
            f"The box lies past the edge of the {size[0]} x {size[1]} picture. "
            "Give boxes in pixels, after EXIF rotation.",
        )
    reach = max(sides.max(), MIN_BOX_SIDE)
    low = np.maximum(np.floor(centre - reach), 0).astype(int)
    high = np.minimum(np.ceil(centre + reach), size).astype(int)
    shown = np.clip(np.round((high - low) * side / (2 * reach)), 1, side).astype(int)
    pixels = np.zeros((side, side, 3), np.uint8)
    pixels[: shown[1], : shown[0]] = _resize(picture[low[1] : high[1], low[0] : high[0]], shown)
    return _View(row, pixels, (high - low) / shown, low.astype(float), box)


def _resize(picture: Pixels, size: np.ndarray) -> Pixels:
    import cv2

    width, height = size.tolist()
    if (height, width) == picture.shape[:2]:
        return picture
    method = cv2.INTER_AREA if width < picture.shape[1] else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(picture, (width, height), interpolation=method), dtype=np.uint8)


def _detected(faces: Detections, index: int | None) -> Finding | None:
    if index is None:
        return None
    return Finding("detected", None, faces.boxes[index], faces.points[index], float(faces.scores[index]))


def _no_face(faces: Detections) -> Finding:
    return Finding("no_face", "Only faces other than the one followed." if len(faces) else "No face found.")
