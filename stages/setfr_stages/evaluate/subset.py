"""The bursty subset of a protocol: chosen or loaded, and saved."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from setfr.datasets.cells import blocks, refuse, require, whole_numbers
from setfr.datasets.columns import spellings
from setfr.datasets.sheet import open_sheet
from setfr.errors import InputError
from setfr.metrics.conventions import Bools, Ints
from setfr.metrics.subset import burstiest
from setfr_stages.evaluate.protocol import Protocol
from setfr_stages.tables import write_csv

_COLUMNS = spellings(template="template_id id", fold="")
_PAIRS_AT_ONCE = 1 << 16


def choose_subset(protocol: Protocol, pooled: pl.DataFrame, settings: dict[str, Any]) -> pl.DataFrame:
    """The subset's `template` numbers and their `burst_degree`, burstiest first."""
    degree = pooled["burst_degree"]
    if settings["subset_file"]:
        chosen = _load(Path(settings["subset_file"]), protocol)
    else:
        eligible = protocol.used & (pooled["faces"].to_numpy() >= settings["subset_min_faces"])
        chosen = burstiest(degree.to_numpy(), eligible, round(settings["subset_share"] * protocol.used.sum()))
    subset = pl.DataFrame({"template": chosen, "burst_degree": degree.gather(chosen)})
    return subset.sort("burst_degree", "template", descending=[True, False], nulls_last=True)


def subset_pairs(protocol: Protocol, in_subset: Bools, rule: str) -> Bools:
    """Which pairs stay: those with `either` template in the subset, or with `both`."""
    combine = np.logical_or if rule == "either" else np.logical_and
    kept = np.empty(len(protocol.a), bool)
    for start in range(0, len(kept), _PAIRS_AT_ONCE):
        block = slice(start, start + _PAIRS_AT_ONCE)
        combine(in_subset.take(protocol.a[block]), in_subset.take(protocol.b[block]), out=kept[block])
    return kept


def save_subset(subset: pl.DataFrame, protocol: Protocol, path: Path) -> None:
    templates = protocol.templates[subset["template"]]
    write_csv(templates.select(template="id", fold="fold", burst_degree=subset["burst_degree"]), path)


def _load(path: Path, protocol: Protocol) -> Ints:
    parts = list(blocks(open_sheet(path, ["template"], _COLUMNS), _COLUMNS.values()))
    if not any(len(part) for part in parts):
        raise InputError(f"{path} lists no template. List the subset's templates, or unset evaluate.subset_file.")
    rows = pl.concat(parts)
    require(rows, ["template"])
    known = protocol.templates.filter(protocol.used).select(number="template", template="id", fold="fold")
    # Saving puts an apostrophe before an id that a spreadsheet would run as a formula.
    listed = pl.col("template")
    exact = listed.is_in(known["template"].implode())
    rows = rows.with_columns(pl.when(exact).then(listed).otherwise(listed.str.strip_prefix("'")))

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
