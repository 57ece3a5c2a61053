"""The columns that manifests and pair files may have, and their other spellings."""

from pathlib import Path

from setfr.datasets.sheet import Sheet, open_sheet

BOX = ("left", "top", "right", "bottom")
SIZED_BOX = ("x", "y", "width", "height")
POINTS = tuple(f"{axis}{point}" for point in range(1, 6) for axis in "xy")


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
    x="face_x",
    y="face_y",
    width="face_width",
    height="face_height",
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
