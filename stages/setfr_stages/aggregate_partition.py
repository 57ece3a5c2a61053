"""One task of the aggregate stage: a partition of whole templates, pooled by each variant."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa

from setfr import burst
from setfr.errors import InputError
from setfr.learning.scorers import load_scorer
from setfr.pooling.api import find_method
from setfr.pooling.apply import Pooling, Result, Templates, pool_each_way, pool_media
from setfr.pooling.signature import Options
from setfr_stages.aggregate_quality import face_quality
from setfr_stages.aggregate_variant import Variant
from setfr_stages.tables import as_matrix, read_arrow, read_table, vectors_column, write_table

RESULT_BYTES = 64 << 20  # variants are pooled together until their vectors would fill this


def pool_partition(part: Path, variants: list[Variant]) -> None:
    """Write each variant's two pieces for this partition."""
    table = read_arrow(part)
    faces = pl.DataFrame(table.drop_columns("embedding"))
    if not faces["template"].is_sorted():
        raise InputError(f"{part}: its rows are not sorted by template. Rerun extract.")
    sizes = np.unique(faces["template"].to_numpy(), return_counts=True)[1]
    score = np.clip(faces["score"].to_numpy().astype(np.float64), 0, 1)
    embeddings = as_matrix(table["embedding"])
    templates = Templates(sizes, embeddings, np.ones(len(faces)), score, faces["medium"].to_numpy())

    def pooling(variant: Variant) -> Pooling:
        return Pooling(find_method(variant.settings.method), _options(variant), face_quality(faces, variant))

    by_face = [variant for variant in variants if not variant.settings.per_medium]
    step = max(1, RESULT_BYTES // (len(sizes) * embeddings[0].nbytes))
    for first in range(0, len(by_face), step):
        together = by_face[first : first + step]
        for variant, result in zip(together, pool_each_way(templates, [*map(pooling, together)]), strict=True):
            _write(part, variant, faces, templates, result)
    for variant in variants:
        if variant.settings.per_medium:
            method, options, quality = pooling(variant)
            _write(part, variant, faces, templates, pool_media(replace(templates, quality=quality), method, options))


def _write(part: Path, variant: Variant, faces: pl.DataFrame, templates: Templates, result: Result) -> None:
    bursts = _bursts(templates, variant.settings.k, variant.settings.beta, variant.bursts_of(part))
    per_face = faces.select("template", "face", "row").with_columns(
        quality=pl.Series(result.quality, dtype=pl.Float32),
        weight=pl.Series(result.weights, dtype=pl.Float32),
        group=pl.Series(bursts["group"] if result.groups is None else result.groups, dtype=pl.Int32),
    )
    starts = np.cumsum(templates.sizes) - templates.sizes
    per_template = {
        "template": faces["template"].to_numpy()[starts],
        "faces": templates.sizes,
        "burst_degree": bursts["burst_degree"].to_numpy()[starts],
        "vector": vectors_column(result.vectors),
    }
    templates_piece, faces_piece = variant.pieces(part)
    write_table(per_face, faces_piece)
    write_table(pa.table(per_template), templates_piece)


def _bursts(templates: Templates, k: int, beta: float, stored: Path) -> pl.DataFrame:
    """Per face, its Quickshift++ `group` and its template's `burst_degree`, whatever the method."""
    if not stored.exists():
        count = len(templates.embeddings)
        degree, groups = np.empty(count, np.float32), np.empty(count, np.int32)
        for _, rows in templates.stacks():
            faces = templates.sets(rows).faces
            degree[rows] = burst.burst_degree(faces)[:, None]
            groups[rows] = burst.quickshift(faces, k, beta)
        write_table(pl.DataFrame({"burst_degree": degree, "group": groups}), stored)
    return read_table(stored)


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
