"""What a dataset's files hold now, or that they are away and the stored index stands in for them."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from setfr.datasets.layouts import locate
from setfr.datasets.layouts.base import Layout, Source
from setfr.errors import InputError
from setfr_stages.engine.plans import IndexPlan
from setfr_stages.engine.progress import Progress
from setfr_stages.storage.hashes import file_sha256
from setfr_stages.storage.inventory import Inventory
from setfr_stages.storage.kept import index_copy
from setfr_stages.storage.places import WORK
from setfr_stages.storage.stamps import read_stamp

if TYPE_CHECKING:
    from setfr_stages.storage.index import IndexFolder


class Survey(NamedTuple):
    plan: IndexPlan
    """With the content of the dataset's files filled in. If they are away, it is the stored index's own."""
    stored: Path | None = None
    """The index to use, if the files are away."""
    gone: str | None = None
    """Says how many photos and videos have gone since the last run, if only some have."""


def inventory(work: Path, root: Path) -> Inventory:
    return Inventory(work, root, lambda total: Progress("reading new files", total, "files"))


def survey(plan: IndexPlan, workspace: Path) -> Survey:
    """Raises `InputError` if neither the root nor the store holds the dataset."""
    assert plan.dataset
    source, work = plan.dataset.source(plan.images), workspace / WORK
    copy = index_copy(work, plan.as_json(workspace))
    stamp = read_stamp(copy)
    last = stamp and IndexPlan.model_validate(stamp.plan, context={"base": workspace})
    try:
        layout, files, present = locate(source), None, None
        if source.images or layout.files_are_rows:
            files, present = inventory(work, layout.root).summary(list(layout.files(layout)))
    except InputError:
        if not last or _any_image_left(copy, workspace):
            raise
        lists = _lists_without_images(source, work)
        if lists is None and any(map(os.path.exists, last.reads)):
            raise
        return _away(last, copy, lists)
    now = plan.model_copy(update={"files": files, "reads": _lists(layout, work)})
    if not last or last.files == files:
        return Survey(now)
    return Survey(now, gone=_gone(copy, workspace)) if present else _away(last, copy, now.reads)


def _away(last: IndexPlan, copy: Path, lists: dict[str, str] | None) -> Survey:
    """Any lists that are there must be those that the stored index was made from."""
    if lists is not None and lists != last.reads:
        changed = min(path for path, _ in lists.items() ^ last.reads.items())
        raise InputError(
            f"{changed} has changed, and none of the dataset's images is there to index it again. "
            "Bring the images back, or undo the change."
        )
    return Survey(last, copy)


def _lists(layout: Layout, work: Path) -> dict[str, str]:
    return {os.path.abspath(path): file_sha256(path, work) for path in layout.lists.values()}


def _lists_without_images(source: Source, work: Path) -> dict[str, str] | None:
    with suppress(InputError):
        return _lists(locate(replace(source, images=False)), work)
    return None


def _any_image_left(copy: Path, workspace: Path) -> bool:
    index = _open(copy, workspace)
    return (root := index.root).is_dir() and any(os.path.exists(f"{root}/{name}") for name in index.files())


def _gone(copy: Path, workspace: Path) -> str | None:
    index = _open(copy, workspace)
    root, names = index.root, index.files()
    gone = [name for name in names if not os.path.exists(f"{root}/{name}")]
    if not gone:
        return None
    return (
        f"{len(gone):,} of the {len(names):,} photos and videos of the last run are gone, such as {gone[0]}. "
        "This result is made without them."
    )


def _open(copy: Path, workspace: Path) -> "IndexFolder":
    from setfr_stages.storage.index import IndexFolder

    return IndexFolder(copy, workspace)
