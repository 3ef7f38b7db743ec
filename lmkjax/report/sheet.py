"""A contact sheet: many faces with their points, to look over at a glance."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont

SIDE, CAPTION, COLUMNS = 224, 20, 8
PLAIN, FLAGGED = (29, 35, 48), (190, 40, 30)


class Cell(NamedTuple):
    """A picture of at most `SIDE` pixels a side, its caption, and whether it is in doubt."""

    picture: Image.Image
    caption: str
    flagged: bool = False


def contact_sheet(cells: Sequence[Cell]) -> Image.Image:
    """Lays cells out in rows. The caption of one in doubt is on red."""
    columns, font = min(len(cells), COLUMNS), ImageFont.load_default(12)
    sheet = Image.new("RGB", (columns * SIDE, math.ceil(len(cells) / columns) * (SIDE + CAPTION)))
    for index, (picture, caption, flagged) in enumerate(cells):
        cell = Image.new("RGB", (SIDE, SIDE + CAPTION), FLAGGED if flagged else PLAIN)
        cell.paste(picture, ((SIDE - picture.width) // 2, (SIDE - picture.height) // 2))
        ImageDraw.Draw(cell).text((4, SIDE + 3), caption[:40], font=font)
        sheet.paste(cell, (index % columns * cell.width, index // columns * cell.height))
    return sheet
