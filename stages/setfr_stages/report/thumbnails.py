"""Small pictures of the crops that the encoder saw, as data URIs."""

import base64
import io
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from setfr_stages.job import Job
from setfr_stages.tables import read_json, read_table

_SIDE, _QUALITY = 80, 78  # At most about 5 KB a face as text, even for noise.
_SHEET_BYTES = 500_000
_MATRIX = [f"m{i}" for i in range(6)]


def has_images(job: Job) -> bool:
    """Whether faces can be shown and may be."""
    return bool(job.plan["report"]["faces"]) and _sheet_path(job).exists()


def read_thumbnails(job: Job, faces: Iterable[int]) -> dict[int, str]:
    """A picture for each face. One whose file has gone since `extract` is left out."""
    wanted = sorted(set(faces))
    if not wanted or not has_images(job):
        return {}
    from PIL import Image

    from setfr.faces.crops import read_crops

    root = Path(read_json(job.inputs["index"] / "index.json")["root"])
    size = read_json(job.inputs["align"] / "align.json")["size"]
    files = read_table(job.inputs["index"] / "faces.parquet", ["face", "path", "frame"])
    transforms = read_table(job.inputs["align"] / "faces.parquet", ["face", *_MATRIX])
    table = files.filter(pl.col("face").is_in(wanted)).join(transforms, on="face").drop_nulls(["path", "m0"])
    matrices = table.select(_MATRIX).to_numpy(order="c").reshape(-1, 2, 3)
    crops = read_crops([root / path for path in table["path"]], table["frame"].to_list(), matrices, size)
    pictures = {}
    for face, crop in zip(table["face"], crops, strict=True):
        if not isinstance(crop, Exception):
            buffer = io.BytesIO()
            small = Image.fromarray(crop).resize((_SIDE, _SIDE), Image.Resampling.BICUBIC)
            small.save(buffer, "JPEG", quality=_QUALITY, optimize=True)
            pictures[face] = _data_uri(buffer.getvalue())
    return pictures


def contact_sheet(job: Job) -> str | None:
    """The `align` stage's sheet, halved in size until it fits its share of the report."""
    if not has_images(job):
        return None
    jpeg = _sheet_path(job).read_bytes()
    while len(jpeg) > _SHEET_BYTES:
        from PIL import Image

        buffer = io.BytesIO()
        Image.open(io.BytesIO(jpeg)).reduce(2).save(buffer, "JPEG", quality=_QUALITY)
        jpeg = buffer.getvalue()
    return _data_uri(jpeg)


def _sheet_path(job: Job) -> Path:
    return job.inputs["align"] / "contact_sheet.jpg"


def _data_uri(jpeg: bytes) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()
