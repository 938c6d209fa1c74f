"""CSV output in which no text can act as a spreadsheet's formula."""

import csv
import io
import os
import re
from collections.abc import Iterable, Sequence

from fkjax.io.atomic import replacing

# Text that already has apostrophes before the sign gets one more, so that `as_given` is exact.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[-=+@\uff0d\uff1d\uff0b\uff20])")


def as_text(cell: object) -> object:
    """Puts an apostrophe before text that a spreadsheet would run. Numbers stay as they are."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def as_given(cell: str) -> str:
    """Inverts `as_text`."""
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def line(cells: Iterable[object]) -> str:
    """Returns one row of CSV with its line feed. None is an empty cell."""
    text = io.StringIO()
    csv.writer(text).writerow(map(as_text, cells))  # Its CR LF makes it quote either in a cell.
    return text.getvalue().removesuffix("\r\n") + "\n"


def write_csv(
    path: str | os.PathLike[str], header: Sequence[str], rows: Iterable[Iterable[object]]
) -> None:
    """Writes a UTF-8 table, all of it or nothing."""
    with replacing(path) as stream:
        for cells in (header, *rows):
            stream.write(line(cells).encode(errors="surrogateescape"))
