"""Following one face through a video, so that bystanders stay out of its template.

Faces in successive frames are linked by place, size and colour. This is not recognition: a track
ends where the subject jumps elsewhere at a cut, and someone of like colouring who takes the
subject's very place continues it.
"""

from __future__ import annotations

import numpy as np

from setfr.faces.align import Floats, centres_and_sides, grown_box_transforms, warp
from setfr.faces.choose import Detections, dominance
from setfr.faces.images import Pixels

MAX_STEP = 0.8  # How far a face may move between sightings, in sides of the smaller box.
MAX_ZOOM = 1.6  # By what factor its side may change.
MIN_LIKENESS = 0.75  # The least Bhattacharyya coefficient between its colour histograms.
_LEVELS = 8


class Tracker:
    """Takes a video's frames in time order and tells which face in each is the subject's."""

    def __init__(self) -> None:
        # Per track: where and how it was last seen, and its dominance summed over frames.
        self._boxes = np.empty((0, 4))
        self._colours = np.empty((0, _LEVELS**3))
        self._claims = np.empty(0)
        self._frames: list[dict[int, int]] = []  # Per frame, track -> index of its face.

    def add(self, picture: Pixels, faces: Detections) -> None:
        """Continue the nearest fitting track with each face, or start a new one."""
        colours = _colours(picture, faces.boxes)
        links = self._link(faces.boxes, colours)
        new = [face for face in range(len(faces)) if face not in links.values()]
        if new:
            links.update(enumerate(new, start=len(self._claims)))
            self._boxes = np.concatenate([self._boxes, faces.boxes[new]])
            self._colours = np.concatenate([self._colours, colours[new]])
            self._claims = np.concatenate([self._claims, np.zeros(len(new))])
        tracks, seen = list(links), list(links.values())
        self._boxes[tracks], self._colours[tracks] = faces.boxes[seen], colours[seen]
        self._claims[tracks] += dominance(faces, picture.shape[1], picture.shape[0])[seen]
        self._frames.append(links)

    def subject(self) -> list[int | None]:
        """Per frame, the index of the face on the most dominant track; None where it is not seen."""
        best = int(self._claims.argmax()) if len(self._claims) else -1
        return [links.get(best) for links in self._frames]

    def _link(self, boxes: Floats, colours: Floats) -> dict[int, int]:
        (was_at, was_sides), (now_at, now_sides) = centres_and_sides(self._boxes), centres_and_sides(boxes)
        was_side, now_side = np.sqrt(was_sides.prod(axis=1)), np.sqrt(now_sides.prod(axis=1))
        smaller = np.minimum.outer(was_side, now_side)
        step = np.linalg.norm(was_at[:, None] - now_at, axis=2) / smaller
        zoom = np.maximum.outer(was_side, now_side) / smaller
        likeness = self._colours @ colours.T
        fitting = np.argwhere((step <= MAX_STEP) & (zoom <= MAX_ZOOM) & (likeness >= MIN_LIKENESS))
        # A track just seen goes first, so that an old fragment cannot take its face away.
        current = self._frames[-1] if self._frames else {}
        cost = step + (1 - likeness)
        links: dict[int, int] = {}
        for track, face in sorted(fitting.tolist(), key=lambda pair: (pair[0] not in current, cost[*pair])):
            if track not in links and face not in links.values():
                links[track] = face
        return links


def _colours(picture: Pixels, boxes: Floats) -> Floats:
    """The square root of each face's RGB histogram, so that dot products are Bhattacharyya's."""
    roots = np.empty((len(boxes), _LEVELS**3))
    for number, matrix in enumerate(grown_box_transforms(boxes, 32)):
        levels = warp(picture, matrix, 32).reshape(-1, 3) // (256 // _LEVELS)
        counts = np.bincount(levels @ np.array([_LEVELS**2, _LEVELS, 1]), minlength=_LEVELS**3)
        roots[number] = np.sqrt(counts / counts.sum())
    return roots
