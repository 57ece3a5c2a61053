"""Image files as upright 8-bit RGB arrays."""

from __future__ import annotations

import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from setfr.errors import InputError

Pixels = NDArray[np.uint8]

MAX_PIXELS = 256_000_000
MAX_SIDE = 32_000  # OpenCV's warps address pixels with 16-bit integers.
_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "GIF", "TIFF", "WEBP", "AVIF", "JPEG2000")

# Pillow's own limit would refuse the 200-megapixel photos that phones take.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


class ImageError(InputError):
    """One picture cannot be used. `status` is the word under which the face is counted."""

    def __init__(self, message: str, status: str = "unreadable") -> None:
        super().__init__(message)
        self.status = status


def check_size(path: str | Path, width: int, height: int) -> None:
    """Refuse a picture beyond the limits, before any memory is spent on it."""
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise _too_large(path, f"{width} x {height} pixels")


def read_image(path: str | Path) -> Pixels:
    """The picture as (height, width, 3) RGB, turned upright as its EXIF orientation says.

    The file's content decides its format, not its name. Alpha is dropped, 16-bit samples keep
    their high byte, and an animation gives its first frame. The array may be read-only.
    Raises `ImageError` with the status `missing`, `unreadable` or `too_large`.
    """
    try:
        with Image.open(path, formats=_FORMATS) as image:
            check_size(path, *image.size)
            image.load()
            ImageOps.exif_transpose(image, in_place=True)
            return _as_rgb(image)
    except (ImageError, MemoryError):
        raise
    except (FileNotFoundError, NotADirectoryError):
        raise missing_file(path) from None
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise _too_large(path, "too many pixels") from None
    except UnidentifiedImageError:
        if os.path.getsize(path) == 0:
            raise ImageError(f"{path}: the file is empty. Copy it again.") from None
        raise ImageError(f"{path}: not an image in a supported format. Save it as JPEG or PNG.") from None
    except Exception as error:  # Damaged files raise OSError, SyntaxError, struct.error and more.
        raise ImageError(f"{path}: cannot be read ({error}). Replace the file.") from None


def missing_file(path: str | Path) -> ImageError:
    """The error for an image or video that is not there."""
    return ImageError(f"{path}: no such file. Check the path and the dataset's root.", "missing")


def _too_large(path: str | Path, size: str) -> ImageError:
    return ImageError(
        f"{path}: {size}; the limits are {MAX_PIXELS // 10**6} megapixels and {MAX_SIDE} pixels "
        "a side. Shrink the picture.",
        "too_large",
    )


def _as_rgb(image: Image.Image) -> Pixels:
    if image.mode == "RGB":
        return np.asarray(image)
    if image.mode.startswith(("I", "F")):  # Pillow's conversion clips these to white.
        grey = np.asarray(image)
        if image.mode == "F" or grey.min() < 0 or grey.max() > 0xFFFF:
            raise ValueError("its samples are not 8-bit or 16-bit whole numbers")
        return np.repeat((grey >> 8).astype(np.uint8)[..., None], 3, axis=2)
    if image.mode == "P":  # A palette's transparency converts cleanly only by way of RGBA.
        image = image.convert("RGBA")
    return np.asarray(image.convert("RGB"))
