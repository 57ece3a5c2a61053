"""A digest of the files that decide a dataset's result. It runs before every command."""

import hashlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from setfr.datasets.columns import open_manifest
from setfr.datasets.layouts import Layout, Source, locate
from setfr.datasets.walk import is_media, relative_path, size_and_time, walk

YTF_BOXES = ".labeled_faces.txt"


def input_digest(dataset: Mapping[str, Any], images: bool) -> str:
    """Hash the names, sizes and modification times of a dataset's lists and images.

    With `images` false, images count only where they define the rows (folders and YTF).
    Raises `InputError` if the root does not hold the dataset.
    """
    layout = locate(Source.from_settings(dataset, images))
    digest = hashlib.sha256(layout.kind.encode())
    for purpose, path in layout.lists.items():
        digest.update(repr((purpose, path.name, size_and_time(str(path)))).encode())
    if images or layout.kind in ("folder", "ytf"):
        root = f"{layout.root}/"
        for name in _image_names(layout):
            size, time = size_and_time(root + name)
            digest.update(f"{name}\0{size}\0{time}\0".encode(errors="surrogatepass"))
    return digest.hexdigest()


def _image_names(layout: Layout) -> Iterator[str]:
    if layout.kind == "manifest":
        for written in dict.fromkeys(_manifest_paths(layout.lists["manifest"])):
            yield relative_path(written, layout.root)
    for folder in layout.folders:
        prefix = "" if folder == layout.root else f"{folder.name}/"
        for name in walk(folder):
            if is_media(name) or name.endswith(YTF_BOXES):
                yield prefix + name


def _manifest_paths(manifest: Path) -> Iterator[str]:
    """The manifest is read because its paths may lead anywhere, inside the root or not."""
    sheet = open_manifest(manifest)
    if "path" not in sheet.columns:
        return
    column = sheet.columns.index("path")
    if sheet.is_parquet:
        import pyarrow.parquet as pq

        file = pq.ParquetFile(manifest)
        for batch in file.iter_batches(columns=[file.schema_arrow.names[column]]):
            yield from (str(path).strip() for path in batch.column(0).to_pylist() if path)
    else:
        yield from (cells[column] for _, cells in sheet.rows() if cells[column])
