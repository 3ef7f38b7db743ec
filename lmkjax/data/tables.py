"""CSV files with a header row."""

import csv
from collections.abc import Iterator
from pathlib import Path

from lmkjax.errors import LmkjaxError
from lmkjax.storage import open_text

Row = tuple[str, list[str]]
"""Where a row is, for messages, and its cells."""


def read_table(path: Path) -> tuple[list[str], Iterator[Row]]:
    """Returns the header and the rows under it, with cells stripped and empty rows left out."""
    rows = _rows(path)
    return next(rows, ("", []))[1], rows


def as_text(cell: str, prefix: str = "'") -> str:
    """Returns a cell that no spreadsheet runs as a formula. A path can take `./` for that."""
    return prefix + cell if cell.lstrip().startswith(tuple("=+-@")) else cell


def from_text(cell: str) -> str:
    """The inverse of `as_text`."""
    return cell[1:] if as_text(cell[1:]) == cell else cell


def _rows(path: Path) -> Iterator[Row]:
    with open_text(path) as file:
        reader, columns = csv.reader(file, skipinitialspace=True), 0
        try:
            for row in reader:
                origin, cells = f"{path}, line {reader.line_num}", [cell.strip() for cell in row]
                if any(cells):
                    columns = columns or len(cells)
                    if len(cells) != columns:
                        raise LmkjaxError(
                            f"{origin}: {len(cells)} cells under {columns} columns; the first row "
                            "must be the header, and commas must separate the cells"
                        )
                    yield origin, cells
        except csv.Error as error:
            raise LmkjaxError(f"{path}, line {reader.line_num}: {error}") from None
