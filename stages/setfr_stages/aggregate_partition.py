"""One task of the aggregate stage: a partition of whole templates, pooled by each variant."""

from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa

from setfr import burst
from setfr.burst.arrays import Floats, Ints
from setfr.errors import InputError
from setfr.learning.scorers import load_scorer
from setfr.pooling.api import find_method
from setfr.pooling.apply import Templates, pool_media, pool_templates
from setfr.pooling.signature import Options
from setfr_stages.aggregate_quality import face_quality
from setfr_stages.aggregate_variant import Variant
from setfr_stages.tables import as_matrix, read_arrow, vectors_column, write_table


def pool_partition(part: Path, variants: list[Variant]) -> None:
    """Write each variant's two pieces for this partition. One variant's result is in memory at a time."""
    table = read_arrow(part)
    embeddings = as_matrix(table["embedding"])
    faces = pl.DataFrame(table.drop_columns("embedding"))
    if not faces["template"].is_sorted():
        raise InputError(f"{part}: its rows are not sorted by template. Rerun extract.")
    numbers, sizes = np.unique(faces["template"].to_numpy(), return_counts=True)
    score = np.clip(faces["score"].to_numpy().astype(np.float64), 0, 1)
    detected: dict[tuple[int, float], tuple[Floats, Ints]] = {}

    for variant in variants:
        settings = variant.settings
        templates = Templates(sizes, embeddings, face_quality(faces, variant), score, faces["medium"].to_numpy())
        grouping = (settings.k, settings.beta)
        if grouping not in detected:
            detected[grouping] = _detect_bursts(templates, *grouping)
        degree, groups = detected[grouping]
        pool = pool_media if settings.per_medium else pool_templates
        result = pool(templates, find_method(settings.method), _options(variant))

        per_face = faces.select("template", "face", "row").with_columns(
            quality=pl.Series(result.quality, dtype=pl.Float32),
            weight=pl.Series(result.weights, dtype=pl.Float32),
            group=pl.Series(groups if result.groups is None else result.groups, dtype=pl.Int32),
        )
        per_template = {
            "template": numbers,
            "faces": sizes,
            "burst_degree": degree,
            "vector": vectors_column(result.vectors),
        }
        templates_piece, faces_piece = variant.pieces(part)
        write_table(per_face, faces_piece)
        write_table(pa.table(per_template), templates_piece)


def _detect_bursts(templates: Templates, k: int, beta: float) -> tuple[Floats, Ints]:
    """Burst degree per template and Quickshift++ group per face, whatever the method."""
    degree, groups = np.empty(len(templates.sizes)), np.empty(len(templates.embeddings), np.int32)
    for numbers, rows in templates.stacks():
        faces = templates.sets(rows).faces
        degree[numbers] = burst.burst_degree(faces)
        groups[rows] = burst.quickshift(faces, k, beta)
    return degree, groups


def _options(variant: Variant) -> Options:
    settings = variant.settings
    return Options(
        lam=settings.lam,
        lam2=settings.lambda2,
        lam4=settings.lambda4,
        k=settings.k,
        beta=settings.beta,
        scorer=load_scorer(variant.weights) if variant.weights else None,
        whitening=as_matrix(read_arrow(variant.whitening)["row"]).astype(np.float64) if variant.whitening else None,
    )
