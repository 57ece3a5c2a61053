"""Pair scores and candidate lists under the dataset's own ids, written a block at a time."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from setfr.metrics.conventions import Floats
from setfr.metrics.identification import score_blocks
from setfr_stages.evaluate.protocol import Protocol
from setfr_stages.evaluate.scores import load_scorer
from setfr_stages.job import Job
from setfr_stages.progress import warn
from setfr_stages.tables import atomic, versioned

_PAIRS_AT_ONCE = 1 << 20
_TEXT = pa.large_string()
_SCORES = pa.schema({"a": _TEXT, "b": _TEXT, "same": pa.bool_(), "fold": pa.int16(), "score": pa.float32()})
_CANDIDATES = pa.schema(
    {"fold": pa.int16(), "gallery": _TEXT, "probe": _TEXT, "rank": pa.int32()}
    | {"candidate": _TEXT, "subject": _TEXT, "mate": pa.bool_(), "score": pa.float32()}
)


def export_scores(protocol: Protocol, scores: Floats, path: Path) -> None:
    ids = protocol.templates["id"].to_arrow()

    def blocks() -> Iterator[list[object]]:
        for start in range(0, len(scores), _PAIRS_AT_ONCE):
            block = slice(start, start + _PAIRS_AT_ONCE)
            score = pa.array(scores[block], mask=scores[block] == -np.inf)
            a, b = ids.take(protocol.a[block]), ids.take(protocol.b[block])
            yield [a, b, protocol.same[block], protocol.fold[block].copy(), score]

    _write(blocks(), _SCORES, path)


def export_candidates(protocol: Protocol, job: Job, path: Path) -> None:
    """Among equal scores other people come before a mate, as they do in the rank-k rates."""
    if not protocol.searches:
        warn("evaluate.export_candidates is set, but the dataset has no gallery and probes: the file is empty.")
    scorer, count = load_scorer(job)[0], job.plan["evaluate"]["export_candidates"]
    ids, names = protocol.templates["id"].to_arrow(), protocol.templates["subject"].to_arrow()

    def blocks() -> Iterator[list[object]]:
        for search in protocol.searches:
            kept = min(count, len(search.gallery))
            for block, by_gallery in score_blocks(scorer, search.gallery, search.probes):
                scores = np.ascontiguousarray(by_gallery.T)
                lowest = np.partition(scores, -kept, axis=1)[:, [-kept]]
                row, column = np.nonzero((scores >= lowest) & (scores > -np.inf))
                probe, candidate, score = search.probes[block][row], search.gallery[column], scores[row, column]
                mate = protocol.subject[probe] == protocol.subject[candidate]
                rank = 1 + np.arange(len(row)) - np.searchsorted(row, row)
                best, rank = np.lexsort((mate, -score, row))[rank <= kept], rank[rank <= kept]
                where = [np.full(len(best), search.fold), pa.repeat(search.name, len(best))]
                who = [ids.take(candidate[best]), names.take(candidate[best])]
                yield [*where, ids.take(probe[best]), rank, *who, mate[best], score[best]]

    _write(blocks(), _CANDIDATES, path)


def _write(blocks: Iterator[list[object]], schema: pa.Schema, path: Path) -> None:
    with atomic(path) as partial, pq.ParquetWriter(partial, versioned(schema)) as writer:
        for columns in blocks:
            writer.write_table(pa.table(columns, names=schema.names).cast(schema))
