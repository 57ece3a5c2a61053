"""Which file names are images and which are videos. Compare with a lower-cased suffix."""

# HEIC cannot be decoded. It is listed so that such photos are reported rather than passed over.
IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif"}
    | {".jp2", ".pgm", ".ppm", ".pnm", ".heic", ".heif"}
)
VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".mts", ".m2ts"}
    | {".wmv", ".flv", ".ogv"}
)
