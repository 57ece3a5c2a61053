"""What .work/ keeps of a result, so that it can be made again without the images or the model.

DVC empties a stage's folder before the stage runs, and a clone or a copy may come with no .work/. So before
anything runs, whatever data/ holds and .work/ lacks is taken in.
"""

from pathlib import Path
from typing import Any

from setfr_stages.storage.files import copy_file, write_json
from setfr_stages.storage.hashes import digest, file_sha256, recall
from setfr_stages.storage.places import DVC_LOCK, EARLIER_LOCKS
from setfr_stages.storage.stamps import Stamp, copy_result, expose_damage, read_stamp

ENCODERS = "encoders"
_MARK = "holds-"


def index_copy(work: Path, plan: dict[str, Any]) -> Path:
    """Where the latest embedded index of the dataset that a stored plan names is kept, whatever it excludes."""
    dataset = {key: value for key, value in plan["dataset"].items() if key != "exclude"}
    return work / f"index-{digest([dataset, plan['side'], plan['images']])}"


def earlier_encoder(work: Path, path: str) -> dict[str, Any]:
    """The stored form of the encoder that was last run from this stored path; empty if none was."""
    return recall(work / ENCODERS / f"{digest(path)}.json")


def keep(module: str, folder: Path, work: Path, made_here: bool = False) -> None:
    """Take in a stage's result. The stores already hold the rows of one that was just `made_here`."""
    if (stamp := read_stamp(folder)) is None:
        expose_damage(folder)
    elif module in ("detect", "extract", "train"):
        if module == "extract" and "encoder" in stamp.plan:
            _keep_encoder(stamp, work)
        for store in (work / name for name in stamp.stores):
            mark = store / f"{_MARK}{stamp.content}.json"
            held = recall(mark).get("files")
            if held is None or not held.items() <= _sizes(store).items():
                if not made_here:
                    _restock(module, folder, store)
                write_json({"files": _sizes(store)}, mark)


def keep_index(index: Path, extract: Path, work: Path) -> None:
    """Only an index whose faces were embedded can stand in for the images. A failed run's does not replace it."""
    stamp, embedded = read_stamp(index), read_stamp(extract)
    if not (stamp and embedded and stamp.plan["dataset"] and embedded.inputs["index"] == stamp.content):
        return
    if read_stamp(copy := index_copy(work, stamp.plan)) != stamp:
        copy_result(index, copy, stamped=True)


def keep_lock(workspace: Path) -> None:
    """dvc.lock names what this workspace has put in DVC's cache, and `clean` may remove nothing else."""
    if (lock := workspace / DVC_LOCK).is_file():
        copy = workspace / EARLIER_LOCKS / f"{file_sha256(lock)[:20]}.yaml"
        if not copy.exists():
            copy_file(lock, copy)


def _sizes(store: Path) -> dict[str, int]:
    return {file.name: file.stat().st_size for file in store.glob("[!.]*") if not file.name.startswith(_MARK)}


def _keep_encoder(stamp: Stamp, work: Path) -> None:
    encoder, named = stamp.plan["encoder"], stamp.plan["named_as"]
    if named and earlier_encoder(work, named).get("encoder") != encoder:
        write_json({"encoder": encoder}, work / ENCODERS / f"{digest(named)}.json")


def _restock(module: str, folder: Path, store: Path) -> None:
    from setfr_stages.storage.detect import DetectFolder, FindingStore
    from setfr_stages.storage.embeddings import EmbeddingStore
    from setfr_stages.storage.extract import ExtractFolder
    from setfr_stages.storage.train import TrainFolder

    store.mkdir(parents=True, exist_ok=True)
    if module == "detect":
        FindingStore(store).restock(DetectFolder(folder))
    elif module == "extract":
        EmbeddingStore(store).restock(ExtractFolder(folder))
    else:
        TrainFolder(store).copy_from(TrainFolder(folder))
