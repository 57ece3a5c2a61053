"""The bursty subset of a protocol: chosen by burst degree, or read from a file."""

from pathlib import Path

import numpy as np
import polars as pl

from setfr.datasets.tables.cells import as_saved, blocks, refuse, require, whole_numbers
from setfr.datasets.tables.columns import spellings
from setfr.datasets.tables.sheet import open_sheet
from setfr.errors import InputError
from setfr.evaluation.protocol import Protocol
from setfr.metrics.conventions import Ints
from setfr.metrics.subset import burstiest

_COLUMNS = spellings(template="template_id id", fold="")


def choose_subset(protocol: Protocol, pooled: pl.DataFrame, share: float, min_faces: int) -> pl.DataFrame:
    """The `template` numbers and `burst_degree` of a protocol's burstiest templates, burstiest first."""
    eligible = protocol.used & (pooled["faces"].to_numpy() >= min_faces)
    return _ranked(burstiest(pooled["burst_degree"].to_numpy(), eligible, round(share * protocol.used.sum())), pooled)


def read_subset(
    protocol: Protocol, pooled: pl.DataFrame, path: Path, validation: Protocol | None, left_out: pl.Series | None = None
) -> pl.DataFrame:
    """As `choose_subset`, for the templates that a file lists, less the validation people's and the ids `left_out`."""
    known = protocol.templates.filter(protocol.used | (validation.used if validation else False))
    listed = _load(path, known, known["id"].clear() if left_out is None else left_out)
    return _ranked(listed[protocol.used[listed]], pooled)


def _ranked(chosen: Ints, pooled: pl.DataFrame) -> pl.DataFrame:
    subset = pl.DataFrame({"template": chosen, "burst_degree": pooled["burst_degree"].gather(chosen)})
    return subset.sort("burst_degree", "template", descending=[True, False], nulls_last=True)


def under_ids(subset: pl.DataFrame, protocol: Protocol) -> pl.DataFrame:
    """The subset under the dataset's own ids, as `read_subset` takes it."""
    templates = protocol.templates[subset["template"]]
    return templates.select(template="id", fold="fold", burst_degree=subset["burst_degree"])


def _load(path: Path, templates: pl.DataFrame, left_out: pl.Series) -> Ints:
    parts = list(blocks(open_sheet(path, ["template"], _COLUMNS), _COLUMNS.values()))
    if not any(len(part) for part in parts):
        raise InputError(f"{path} lists no template. List the subset's templates, or unset evaluate.subset_file.")
    rows = pl.concat(parts)
    require(rows, ["template"])
    known = templates.select(number="template", template="id", fold="fold")
    rows = rows.with_columns(as_saved("template", pl.concat([known["template"], left_out])))
    rows = rows.filter(~pl.col("template").is_in(left_out.implode()))

    keys = ["template"]
    if known["template"].is_duplicated().any():
        if "fold" not in rows.columns:
            raise InputError(f"{path} has no fold column, and this dataset's splits share template ids. Add one.")
        require(rows, ["fold"])
        rows = rows.with_columns(whole_numbers(rows, "fold", np.iinfo(np.int16).max).cast(known["fold"].dtype))
        keys.append("fold")
    rows = rows.join(known.select("number", *keys), on=keys, how="left", maintain_order="left")
    refuse(
        rows,
        pl.col("number").is_null(),
        lambda row: (
            f"the protocol has no {' in '.join(f'{key} {row[key]!r}' for key in keys)}. "
            "Use a subset saved from this dataset, or unset evaluate.subset_file."
        ),
    )
    return np.unique(rows["number"].to_numpy())
