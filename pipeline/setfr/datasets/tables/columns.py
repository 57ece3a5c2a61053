"""The columns that manifests and pair files may have, and their other spellings."""

from pathlib import Path

from setfr.datasets.tables.sheet import Sheet, open_sheet
from setfr.faces.columns import BOX, POINTS

SIZED_BOX = ("x", "y", "width", "height")
FACE_BOX = {name: f"face_{name}" for name in SIZED_BOX}  # as NIST spells it


def spellings(**others: str) -> dict[str, str]:
    """Map each column name, and its space-separated other spellings, to the name."""
    return {word: name for name, words in others.items() for word in (name, *words.split())}


MANIFEST = spellings(
    subject="subject_id",
    template="template_id",
    path="file filename file_name filepath file_path image image_path",
    frame="",
    media="medium media_id",
    split="",
    role="",
    quality="",
    score="detector_score",
    **FACE_BOX,
    **dict.fromkeys(BOX + POINTS, ""),
)
PAIRS = spellings(
    a="template_a template1 template_1 template_id1 template_id_1",
    b="template_b template2 template_2 template_id2 template_id_2",
    same="label genuine is_same",
    fold="",
)


def open_manifest(path: Path) -> Sheet:
    """Find a manifest's columns."""
    return open_sheet(path, ("subject", "template"), MANIFEST)
