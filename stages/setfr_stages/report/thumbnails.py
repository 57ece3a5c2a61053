"""Small pictures of the crops that the encoder saw, as data URIs."""

import base64
import io
from collections.abc import Iterable

import polars as pl

from setfr.faces.columns import MATRIX
from setfr_stages.engine.job import Job
from setfr_stages.engine.plans import ReportPlan

_SIDE, _QUALITY = 80, 78  # At most about 5 KB a face as text, even for noise.
_SHEET_BYTES = 500_000


def has_images(job: Job[ReportPlan]) -> bool:
    """Whether faces can be shown and may be."""
    return job.plan.report.faces and not job.plan.encoder.precomputed


def read_thumbnails(job: Job[ReportPlan], faces: Iterable[int]) -> dict[int, str]:
    """A picture for each face. One whose file has gone since `extract` is left out."""
    wanted = sorted(set(faces))
    if not wanted or not has_images(job):
        return {}
    from PIL import Image

    from setfr.faces.crops import read_crops

    root, size = job.inputs.index.root, job.inputs.align.size
    table = job.inputs.crops().filter(pl.col("face").is_in(wanted)).drop_nulls(["path", *MATRIX])
    matrices = table.select(MATRIX).to_numpy(order="c").reshape(-1, 2, 3)
    crops = read_crops([root / path for path in table["path"]], table["frame"].to_list(), matrices, size)
    pictures = {}
    for face, crop in zip(table["face"], crops, strict=True):
        if not isinstance(crop, Exception):
            buffer = io.BytesIO()
            small = Image.fromarray(crop).resize((_SIDE, _SIDE), Image.Resampling.BICUBIC)
            small.save(buffer, "JPEG", quality=_QUALITY, optimize=True)
            pictures[face] = _data_uri(buffer.getvalue())
    return pictures


def contact_sheet(job: Job[ReportPlan]) -> str | None:
    """The `align` stage's sheet, halved in size until it fits its share of the report."""
    if not (has_images(job) and (jpeg := job.inputs.align.sheet())):
        return None
    while len(jpeg) > _SHEET_BYTES:
        from PIL import Image

        buffer = io.BytesIO()
        Image.open(io.BytesIO(jpeg)).reduce(2).save(buffer, "JPEG", quality=_QUALITY)
        jpeg = buffer.getvalue()
    return _data_uri(jpeg)


def _data_uri(jpeg: bytes) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()
