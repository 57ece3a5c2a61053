"""Image files to embeddings, with decoding and warping running a bounded way ahead of inference."""

from collections import Counter, deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from setfr.encoders.decoders import CHUNK, Decoded, Decoders, Failures
from setfr.encoders.encoder import Encoder
from setfr.encoders.runner import Embeddings
from setfr.faces.crops import cut, read_pictures
from setfr.faces.images import ImageError
from setfr.faces.packed import is_packed

BATCHES_AHEAD = 3
_SMALLEST_HANDOVER = 16
T = TypeVar("T")


class Embedded(NamedTuple):
    """`embeddings` is (n, d), with zeros in the rows that `failures` maps to a status and a message."""

    embeddings: Embeddings
    failures: Failures


def embed_files(
    encoder: Encoder,
    paths: Sequence[str],
    frames: Sequence[int | None],
    matrices: NDArray[Any],
    decoders: Decoders | None = None,
) -> Embedded:
    """Embed the crop that each of `matrices` (n, 2, 3) cuts from a picture, or from a video's frame.

    Without `decoders` one thread decodes, which is ample for a CPU.
    """
    result = Embedded(np.zeros((len(paths), encoder.dim), np.float32), {})
    # A long video cut into chunks would be scanned from its start for each of them.
    framed = Counter(path for path, frame in zip(paths, frames, strict=True) if frame is not None)
    if decoders is None or any(count > 4 * CHUNK and not is_packed(path) for path, count in framed.items()):
        crops = _decode_here(paths, frames, matrices, encoder.spec.size, result.failures)
    else:
        crops = decoders.decode(paths, frames, matrices, result.failures)
    with closing(crops), closing(_ahead(_batches(encoder, crops))) as batches:
        for rows, prepared in batches:
            result.embeddings[rows] = encoder.finish(prepared)
    lengths = np.einsum("ij,ij->i", result.embeddings, result.embeddings)
    for row in np.flatnonzero(~(np.isfinite(lengths) & (lengths > 0))).tolist():
        message = f"{paths[row]}: the encoder's output is zero or not finite. Check its precision and scaling."
        result.failures.setdefault(row, ("bad_embedding", message))
        result.embeddings[row] = 0
    return result


def _decode_here(
    paths: Sequence[str], frames: Sequence[int | None], matrices: NDArray[Any], size: int, failures: Failures
) -> Decoded:
    for rows, picture in read_pictures(paths, frames):
        for row in rows:
            crop = picture if isinstance(picture, ImageError) else cut(picture, matrices[row], size, paths[row])
            if isinstance(crop, ImageError):
                failures[row] = (crop.status, str(crop))
            else:
                yield [row], crop[None]


def _batches(encoder: Encoder, decoded: Decoded) -> Iterator[tuple[list[int], NDArray[Any]]]:
    """Prepared whole batches with their row numbers."""
    side, rows = encoder.spec.size, list[int]()
    for numbers, crops in decoded:
        while numbers:
            if not rows:
                count = encoder.batch_size * max(1, _SMALLEST_HANDOVER // encoder.batch_size)
                batch = np.empty((count, side, side, 3), np.uint8)
            taken = min(len(numbers), count - len(rows))
            batch[len(rows) : len(rows) + taken] = crops[:taken]
            rows, numbers, crops = rows + numbers[:taken], numbers[taken:], crops[taken:]
            if len(rows) == count:
                yield rows, encoder.prepare(batch)
                rows = []
    if rows:
        yield rows, encoder.prepare(batch[: len(rows)])


def _ahead(items: Iterator[T]) -> Generator[T, None, None]:
    """`items`, made on another thread at most `BATCHES_AHEAD` before they are taken."""
    with ThreadPoolExecutor(1) as thread:
        waiting = deque(thread.submit(next, items, None) for _ in range(BATCHES_AHEAD))
        while (item := waiting.popleft().result()) is not None:
            waiting.append(thread.submit(next, items, None))
            yield item
