"""A digest of the files that decide a dataset's result. It runs before every command."""

import hashlib

from setfr.datasets.layouts import locate
from setfr.datasets.layouts.base import Source
from setfr.datasets.walk import size_and_time


def input_digest(source: Source) -> str:
    """Hash the names, sizes and modification times of a dataset's lists and images.

    Raises `InputError` if the root does not hold the dataset.
    """
    layout = locate(source)
    digest = hashlib.sha256()
    for purpose, path in layout.lists.items():
        digest.update(repr((purpose, path.name, size_and_time(str(path)))).encode())
    if source.images or layout.files_are_rows:
        root = f"{layout.root}/"
        for name in layout.files(layout):
            size, time = size_and_time(root + name)
            digest.update(f"{name}\0{size}\0{time}\0".encode(errors="surrogatepass"))
    return digest.hexdigest()
