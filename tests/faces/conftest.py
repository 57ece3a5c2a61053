from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from setfr.faces.images import read_image

SAMPLE = Path(__file__).parents[2] / "data_manifests" / "sample" / "images"


@pytest.fixture(scope="session")
def detector():
    from setfr.faces.mtcnn import Mtcnn

    return Mtcnn()


@pytest.fixture(scope="session")
def scene():
    """Draws the sample's people, each given as (person, centre x, centre y, side), on grey."""

    def draw(*people, width=320, height=200):
        import cv2

        canvas = np.full((height, width, 3), 70, np.uint8)
        for person, x, y, side in people:
            photo = read_image(SAMPLE / f"s{person:02d}a_photo1.jpg")[16:-16, 16:-16]
            half = side // 2
            canvas[y - half : y + half, x - half : x + half] = cv2.resize(photo, (2 * half, 2 * half))
        return canvas

    return draw


@pytest.fixture(scope="session")
def write_video():
    def write(path, pictures, rate=25, codec="libx264", times=None, rotation=0, aspect=None):
        with av.open(str(path), "w") as container:
            stream = container.add_stream(codec, rate=rate)
            stream.height, stream.width = pictures[0].shape[:2]
            stream.pix_fmt = "yuv420p"
            stream.codec_context.gop_size = 50
            stream.codec_context.thread_count = 1
            if rotation:
                stream.set_display_rotation(rotation)
            if aspect:
                stream.codec_context.sample_aspect_ratio = Fraction(aspect)
            for number, picture in enumerate(pictures):
                frame = av.VideoFrame.from_ndarray(picture, format="rgb24")
                frame.pts = times[number] if times else number
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
        return path

    return write
