"""Which file names are images and which are videos. Compare with a lower-cased suffix."""

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif"}
    | {".jp2", ".j2k", ".pgm", ".ppm", ".pnm", ".heic", ".heif", ".hif"}
)
VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".qt", ".3gp", ".3g2", ".f4v", ".mkv", ".webm", ".avi", ".divx", ".wmv", ".asf", ".flv"}
    | {".ts", ".mts", ".m2t", ".m2ts", ".tod", ".mpg", ".mpeg", ".m2v", ".mod", ".vob", ".mxf", ".dv", ".ogv"}
    | {".h264", ".264", ".h265", ".265", ".hevc", ".dav", ".y4m"}
)
