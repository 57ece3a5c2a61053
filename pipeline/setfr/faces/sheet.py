"""A contact sheet: many crops in one picture, to check the alignment at a glance."""

from collections.abc import Collection, Sequence

from PIL import Image, ImageDraw

from setfr.faces.images import Pixels

_TILE = 96
_GAP = 2
_FRAME, _FRAME_COLOUR = 6, "#e69f00"


def contact_sheet(crops: Sequence[Pixels], framed: Collection[int] = (), columns: int = 12) -> Image.Image:
    """At least one square crop, laid out in reading order on white. Those at the places `framed` stand out."""
    columns = min(columns, len(crops))
    rows, pitch = -(-len(crops) // columns), _TILE + _GAP
    sheet = Image.new("RGB", (columns * pitch - _GAP, rows * pitch - _GAP), "white")
    for number, crop in enumerate(crops):
        row, column = divmod(number, columns)
        tile = Image.fromarray(crop).resize((_TILE, _TILE))
        if number in framed:
            ImageDraw.Draw(tile).rectangle((0, 0, _TILE - 1, _TILE - 1), outline=_FRAME_COLOUR, width=_FRAME)
        sheet.paste(tile, (column * pitch, row * pitch))
    return sheet
