"""Frames of video files. Frames are numbered from 0 in the order in which they are shown."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from setfr.faces.images import ImageError, Pixels, check_size, missing_file

if TYPE_CHECKING:
    from av import VideoFrame, VideoStream
    from av.container import InputContainer

# Containers only: FFmpeg would otherwise follow a playlist to whatever it names.
_OPEN_OPTIONS = {
    "protocol_whitelist": "file",
    "format_whitelist": "mov,matroska,avi,mpeg,mpegvideo,mpegts,asf,flv,ogg",
}
_SEEKABLE = ("mov", "matroska")  # These give every frame an exact time and index their key frames.
_SEEK_GAP = 300  # Frames; a shorter way is quicker to decode than to jump.


def sample_frames(path: str | Path, fps: float) -> list[int]:
    """The first frame of every 1/`fps` seconds, or every frame of a slower video.

    Decodes nothing. Raises `ImageError` if the file holds no readable video.
    """
    if not fps > 0:
        raise ValueError(f"fps must be positive, not {fps}")
    with _open(path) as (container, stream):
        count, stamps = _timeline(container, stream)
        if stamps and stream.time_base:
            times = [(stamp - stamps[0]) * stream.time_base for stamp in stamps]
        elif rate := stream.guessed_rate or stream.average_rate:
            times = [number / Fraction(rate) for number in range(count)]
        else:
            raise ImageError(f"{path}: the video has no frame rate. Save it again as MP4.")
    if not times:
        raise ImageError(f"{path}: the video has no frames. Replace the file.")
    # Containers round times to as little as a millisecond.
    slots = [math.floor((float(time) + 1e-3) * fps) for time in times]
    return [number for number, slot in enumerate(slots) if number == 0 or slot > slots[number - 1]]


def read_frames(path: str | Path, frames: Iterable[int]) -> Iterator[tuple[int, Pixels]]:
    """Yield (number, RGB picture) once for each of `frames`, in rising order.

    Pictures are as a player shows them: turned upright, with square pixels. If some frames cannot
    be had, `ImageError` is raised after those that can.
    """
    wanted = set(frames)
    if not wanted:
        return
    with _open(path) as (container, stream):
        for number, frame in _decode(container, stream, sorted(wanted)):
            if number in wanted:
                wanted.remove(number)
                yield number, _as_shown(frame, stream)
                if not wanted:
                    return
    raise ImageError(
        f"{path}: the video has no readable frame {min(wanted)}. "
        "Frames count from 0; check the number, and that the file is whole."
    )


@contextmanager
def _open(path: str | Path) -> Iterator[tuple[InputContainer, VideoStream]]:
    import av

    try:
        with av.open(
            str(Path(path).absolute()), container_options=_OPEN_OPTIONS, metadata_errors="replace"
        ) as container:
            stream = container.streams.best("video")
            if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
                raise ImageError(f"{path}: holds no video that can be decoded. Save it as MP4.")
            check_size(path, stream.codec_context.width, stream.codec_context.height)
            stream.codec_context.thread_count = 1  # Files are read side by side instead.
            yield container, stream
    except (FileNotFoundError, NotADirectoryError):
        raise missing_file(path) from None
    except (av.FFmpegError, OSError) as error:
        raise ImageError(f"{path}: cannot be read as a video ({error.strerror}). Replace the file.") from None


def _timeline(container: InputContainer, stream: VideoStream) -> tuple[int, list[int]]:
    """The number of frames, and their sorted time stamps if each has its own (else none)."""
    stamps = [p.pts for p in container.demux(stream) if p.size and not p.is_discard]
    known = sorted({stamp for stamp in stamps if stamp is not None})
    return len(stamps), known if len(known) == len(stamps) else []


def _decode(container: InputContainer, stream: VideoStream, wanted: list[int]) -> Iterator[tuple[int, VideoFrame]]:
    """Numbered frames among which are the `wanted` ones; long stretches between are skipped."""
    stamps: list[int] = []
    if container.format.name.startswith(_SEEKABLE):
        with _open(container.name) as second:
            stamps = _timeline(*second)[1]
    if not stamps:
        yield from enumerate(container.decode(stream))
        return
    numbers = {stamp: number for number, stamp in enumerate(stamps)}
    decoded, reached = container.decode(stream), -1
    for target in wanted:
        if not reached < target < len(stamps):
            continue
        if target - reached > _SEEK_GAP:
            # Aim early: a frame shown just before a key frame may be stored after it.
            container.seek(stamps[target - 32], stream=stream)
            decoded = container.decode(stream)
        for frame in decoded:
            if frame.pts in numbers:
                reached = numbers[frame.pts]
                yield reached, frame
                if reached >= target:
                    break


def _as_shown(frame: VideoFrame, stream: VideoStream) -> Pixels:
    width = round(frame.width * (stream.sample_aspect_ratio or 1))
    check_size(stream.container.name, width, frame.height)
    pixels = frame.to_ndarray(format="rgb24", width=width, height=frame.height)
    return np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)), dtype=np.uint8)
