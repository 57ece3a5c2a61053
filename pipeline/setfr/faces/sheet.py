"""A contact sheet: many crops in one picture, to check the alignment at a glance."""

from collections.abc import Sequence

from PIL import Image

from setfr.faces.images import Pixels

_TILE = 96
_GAP = 2


def contact_sheet(crops: Sequence[Pixels], columns: int = 12) -> Image.Image:
    """At least one square crop, laid out in reading order on white."""
    columns = min(columns, len(crops))
    rows, pitch = -(-len(crops) // columns), _TILE + _GAP
    sheet = Image.new("RGB", (columns * pitch - _GAP, rows * pitch - _GAP), "white")
    for number, crop in enumerate(crops):
        row, column = divmod(number, columns)
        sheet.paste(Image.fromarray(crop).resize((_TILE, _TILE)), (column * pitch, row * pitch))
    return sheet
