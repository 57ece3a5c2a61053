"""Files that we know by their names and do not read where they lie, and what to do about each."""

import re
from collections.abc import Iterable

_UNREAD = "which cannot be read"
_AS_FILES = "Save its faces as image files, in a folder for each person."
_KNOWN = {
    r"bin": "may be one of insightface's verification packs, which dataset=pack reads.",
    r"rec": "is a RecordIO file, which train.dataset=recordio reads.",
    r"zip|tar|tgz|gz|bz2|xz|7z|rar": "is an archive. Unpack it first.",
    r"xlsx?|ods|numbers": f"is a spreadsheet, {_UNREAD}. Save it as 'CSV UTF-8'.",
    r"l?mdb": f"is an LMDB database, {_UNREAD}. {_AS_FILES}",
    r"tfrecords?(-\d+-of-\d+)?": f"is a TFRecord file, {_UNREAD}. {_AS_FILES}",
    r"h5|hdf5": f"is an HDF5 file, {_UNREAD}. {_AS_FILES}",
    r"arrow": f"is an Arrow table, {_UNREAD}. {_AS_FILES}",
    r"mat": f"is a MATLAB file, {_UNREAD}. Write its lists as a manifest and a pairs file.",
    r"cr[23]|nef|arw|dng|orf|raf|rw2": f"is a camera's raw photo, {_UNREAD}. Export it as JPEG or PNG.",
    r"jxl": f"is a JPEG XL photo, {_UNREAD}. Save it as JPEG or PNG.",
}
_PAIR_LIST = re.compile(
    r"(?!.*score).*(pair|match|comparison|verif|splits).*\.(txt|[ct]sv|parquet|lst|list|json|xlsx?|ods)"
)


def about_known(names: Iterable[str]) -> str:
    """A sentence, after a space, on one of these files whose format is known. Empty if there is none."""
    endings = {name.rpartition(".")[2].lower(): name for name in reversed(list(names)) if "." in name}
    found = (
        f" {name} {advice}"
        for pattern, advice in _KNOWN.items()
        for ending, name in endings.items()
        if re.fullmatch(pattern, ending)
    )
    return next(found, "")


def looks_like_pairs(name: str) -> bool:
    return bool(_PAIR_LIST.fullmatch(name.lower()))
