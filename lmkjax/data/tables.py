"""CSV files with a header row."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path

from lmkjax.errors import LmkjaxError
from lmkjax.storage import read_text

Row = tuple[str, list[str]]
"""Where a row is, for messages, and its cells."""


def read_table(path: Path) -> tuple[list[str], Iterator[Row]]:
    """Returns the header and the rows under it, with cells stripped and empty rows left out."""
    reader = csv.reader(io.StringIO(read_text(path)), skipinitialspace=True)

    def rows() -> Iterator[Row]:
        columns = 0
        try:
            for row in reader:
                origin, cells = f"{path}, line {reader.line_num}", [cell.strip() for cell in row]
                if any(cells):
                    columns = columns or len(cells)
                    if len(cells) != columns:
                        raise LmkjaxError(f"{origin}: {len(cells)} cells under {columns} columns")
                    yield origin, cells
        except csv.Error as error:
            raise LmkjaxError(f"{path}, line {reader.line_num}: {error}") from None

    table = rows()
    return next(table, ("", []))[1], table
