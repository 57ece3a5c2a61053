"""Make the sample from the ORL faces: python data_manifests/make_sample.py ORL_FOLDER OUT

ORL_FOLDER holds s1/1.pgm to s40/10.pgm. Each template is two photos as they are, and a simulated
burst of a third: near-copies that share one blur, tilt, exposure, occlusion and pair of dark glasses, as
the frames of a poor video do. No photo serves two templates.
"""

import argparse
import csv
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

Grey = NDArray[np.float32]

SEED = 0
WIDTH, HEIGHT = 92, 112
MARGIN = 16  # ORL is cropped tighter than a detector expects.
PEOPLE, TRAIN_PEOPLE, NOT_ENROLLED = 40, 14, 4


def read_photos(folder: Path) -> Iterator[Grey]:
    """One person's photos. Some copies of ORL have LF turned into CRLF, which is undone where it can be."""
    header = f"P5\n{WIDTH} {HEIGHT}\n255\n".encode()
    for number in range(1, 11):
        data = (folder / f"{number}.pgm").read_bytes()
        if not data.startswith(header):
            data = data.replace(b"\r\n", b"\n")
        if len(data) == len(header) + WIDTH * HEIGHT:
            yield np.frombuffer(data[len(header) :], np.uint8).reshape(HEIGHT, WIDTH).astype(np.float32)


def padded(photo: Grey) -> Grey:
    """The photo on a margin that continues its edges softly."""
    canvas = cv2.GaussianBlur(np.pad(photo, MARGIN, mode="edge"), (0, 0), 6).astype(np.float32)
    canvas[MARGIN:-MARGIN, MARGIN:-MARGIN] = photo
    return canvas


def burst(photo: Grey, rng: np.random.RandomState) -> Iterator[Grey]:
    """Three to six poor frames of one photo."""
    height, width = photo.shape
    shrink, tilt, exposure = rng.uniform(0.13, 0.2), rng.uniform(-8, 8), rng.uniform(0.6, 1.0)
    scene = photo.copy()
    left, top = MARGIN + rng.choice([0, 56]), MARGIN + rng.randint(55, 80)
    scene[top : top + 30, left : left + 36] = rng.uniform(60, 180)
    for eye in (28, 64):  # Dark glasses make strangers look alike, even to a good face model.
        cv2.ellipse(scene, (MARGIN + eye, MARGIN + 51), (16, 12), 0, 0, 360, 25, cv2.FILLED)
    for _ in range(rng.randint(3, 7)):
        motion = cv2.getRotationMatrix2D((width / 2, height / 2), tilt + rng.normal(0, 1), 1.0).astype(np.float64)
        motion[:, 2] += rng.normal(0, 0.7, 2)
        frame = cv2.warpAffine(scene, motion, (width, height), borderMode=cv2.BORDER_REPLICATE)
        small = cv2.resize(frame, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
        noisy = small * exposure + rng.normal(0, 1.5, small.shape)
        yield cv2.resize(noisy, (width, height), interpolation=cv2.INTER_CUBIC).astype(np.float32)


def save(image: Grey, path: Path) -> None:
    options = [cv2.IMWRITE_JPEG_QUALITY, 75, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
    path.write_bytes(cv2.imencode(".jpg", image.clip(0, 255).round().astype(np.uint8), options)[1].tobytes())


def write_rows(path: Path, rows: list[tuple[str, ...]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def make_sample(orl: Path, out: Path) -> None:
    rng = np.random.RandomState(SEED)  # This generator's stream is the same in every NumPy release.
    (out / "images").mkdir(parents=True, exist_ok=True)
    rows: list[tuple[str, ...]] = [("subject", "template", "path", "media", "split", "role")]
    tested = []
    for person in range(1, PEOPLE + 1):
        subject, split = f"s{person:02d}", "train" if person <= TRAIN_PEOPLE else "test"
        photos = [padded(photo) for photo in read_photos(orl / f"s{person}")]
        order = iter(rng.permutation(len(photos)))
        for letter in "ab" if split == "train" else "abc":
            template, role = subject + letter, ""
            if split == "test":
                role = "gallery" if letter == "a" and person <= PEOPLE - NOT_ENROLLED else "probe"
                tested.append(template)
            images = [(f"photo{n}", f"photo{n}", photos[next(order)]) for n in (1, 2)]
            images += [(f"burst{n}", "burst", frame) for n, frame in enumerate(burst(photos[next(order)], rng), 1)]
            for name, medium, image in images:
                path = f"images/{template}_{name}.jpg"
                save(image, out / path)
                rows.append((subject, template, path, f"{template}_{medium}", split, role))
    write_rows(out / "manifest.csv", rows)
    write_rows(out / "pairs.csv", [("a", "b"), *combinations(tested, 2)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("orl", type=Path)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    make_sample(arguments.orl, arguments.out)
