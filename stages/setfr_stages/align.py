"""The `align` stage: each face's transform to the encoder's crop, and a contact sheet of some crops."""

from pathlib import Path

import numpy as np
import polars as pl

from setfr.faces import align
from setfr.faces.align import Floats
from setfr_stages.job import Job
from setfr_stages.tables import read_json, read_table, write_json, write_table

_BOX = ["left", "top", "right", "bottom"]
_POINTS = [f"{axis}{number}" for number in range(1, 6) for axis in "xy"]
_MATRIX = [f"m{number}" for number in range(6)]
_SHEET_CROPS = 48


def run(job: Job) -> None:
    kind, size = job.plan["crop"]["kind"], job.plan["crop"]["size"]
    images = job.plan["images"]
    faces = read_table(job.inputs["detect"] / "faces.parquet", ["face", "usable", *(_BOX + _POINTS if images else [])])
    table = faces.select("face", "usable").with_columns(pl.lit(None, pl.Float64).alias(name) for name in _MATRIX)
    if images and faces["usable"].any():
        usable = faces["usable"].to_numpy()
        matrices = np.full((len(faces), 2, 3), np.nan)
        matrices[usable] = _transforms(faces.filter("usable"), kind, size, job.plan["aligned"])
        columns = zip(_MATRIX, matrices.reshape(-1, 6).T, strict=True)
        table = table.with_columns(pl.Series(name, values, nan_to_null=True) for name, values in columns)
        _write_sheet(job, np.flatnonzero(usable), matrices, size)
    write_table(table, job.out / "faces.parquet")
    write_json({"size": size, "kind": kind}, job.out / "align.json")


def _transforms(faces: pl.DataFrame, kind: str, size: int, aligned: bool) -> Floats:
    """(n, 2, 3) for usable faces, each of which has points or a box unless the crops are ready."""
    if aligned:
        return np.broadcast_to(align.READY_CROP, (len(faces), 2, 3))
    boxes = faces.select(_BOX).to_numpy().astype(np.float64)
    points = faces.select(_POINTS).to_numpy().astype(np.float64).reshape(-1, 5, 2)
    if kind == "five_point":
        lacking = np.isnan(points).any(axis=(1, 2))
        points[lacking] = align.points_from_boxes(boxes[lacking])
        return align.five_point_transforms(points, size)
    lacking = ~(boxes[:, 2:] > boxes[:, :2]).all(axis=1)
    boxes[lacking] = align.boxes_from_points(points[lacking])
    return align.grown_box_transforms(boxes, size)


def _write_sheet(job: Job, usable: np.ndarray, matrices: Floats, size: int) -> None:
    """Crops spread evenly over the dataset, cut just as the encoder's will be."""
    from setfr.faces.crops import read_crops
    from setfr.faces.sheet import contact_sheet

    rows = usable[np.linspace(0, len(usable) - 1, min(_SHEET_CROPS, len(usable))).round().astype(int)]
    root = Path(read_json(job.inputs["index"] / "index.json")["root"])
    shown = read_table(job.inputs["index"] / "faces.parquet", ["path", "frame"])[rows]
    crops = read_crops([root / path for path in shown["path"]], shown["frame"].to_list(), matrices[rows], size)
    if readable := [crop for crop in crops if isinstance(crop, np.ndarray)]:
        contact_sheet(readable).save(job.out / "contact_sheet.jpg", quality=85)
