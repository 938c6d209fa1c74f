"""Text tables as people save them: what manifests and eye lists have in common."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

from fkjax.io import limits
from fkjax.io.entries import Eyes

Rows = list[tuple[int, list[str]]]  # Line numbers and cells.

PATH_COLUMNS = (
    *("path", "filepath", "imagepath", "file", "filename", "image", "img", "photo"),
    *("imgpath", "imagefile", "imagename", "picture"),
)
_UNKNOWN = ("", "na", "n/a", "nan")
# Marks that can only group digits, as in 1 070, 1'070, 1,070.5 and 1.070,5.
_THOUSANDS = r"(?<=\d)(?:[ '](?=\d{3}(?!\d))|,(?=\d{3}\.)|\.(?=\d{3},))"


def read_text(file: Path) -> str:
    """Returns the text of a UTF-8 file of a reasonable size."""
    try:
        if file.stat().st_size > limits.MAX_TABLE_BYTES:
            raise ValueError(f"{file} is over {limits.MAX_TABLE_BYTES >> 20} MiB. Split it.")
        return file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"{file} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    except OSError as error:
        raise ValueError(f"Cannot read {file}: {error.strerror}.") from error


def readings(text: str) -> Iterator[tuple[str, Rows]]:
    """Yields each usual separator with the rows that it gives, without empty rows."""
    for separator in ",;\t| ":
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        try:
            rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
        except csv.Error:
            continue
        if separator == " ":  # Here, a lone # is no cell.
            rows = [(n, [" ".join(c[:2]), *c[2:]] if c[:1] == ["#"] else c) for n, c in rows]
        yield separator, [(line, cells) for line, cells in rows if any(cells)]


def is_comment(cells: Sequence[str]) -> bool:
    """Whether a row begins as comments do. It may still be a header, or a label such as `# 1`."""
    return cells[0] == "#" or cells[0].startswith("# ")


def padded(cells: list[str], header: Sequence[str], where: str) -> list[str]:
    """Returns a cell for each heading, and refuses a row that has more."""
    if any(cells[len(header) :]):
        raise ValueError(
            f"{where} has more cells than the header. Quote a value that holds the separator."
        )
    return cells + [""] * (len(header) - len(cells))


def same_headings(cells: Sequence[str], header: Sequence[str]) -> bool:
    """Whether a row repeats the header."""
    return len(cells) == len(header) and all(
        heading(cell) == heading(other) for cell, other in zip(cells, header, strict=True)
    )


def heading(cell: str) -> str:
    """Reduces a column's name to its letters and digits, in lower case."""
    return re.sub(r"[\W_]", "", cell.casefold())


def find_column(header: Sequence[str], names: Sequence[str]) -> int | None:
    """Returns the place of the first of `names` that the header has."""
    headings = [heading(cell) for cell in header]
    return next((headings.index(name) for name in names if name in headings), None)


def number(cell: str) -> float | None:
    """Reads a finite number with a decimal point or comma, or returns None."""
    text = re.sub(_THOUSANDS, "", unicodedata.normalize("NFKC", cell))
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def parse_eyes(cells: Sequence[str], where: str) -> Eyes | None:
    """Reads x, y, x, y. If all are empty or NA, the eyes are unknown."""
    if all(cell.casefold() in _UNKNOWN for cell in cells):
        return None
    thousands = {mark for cell in cells for mark in re.findall(_THOUSANDS, cell)}
    plain = ["".join(c for c in cell if c not in thousands) for cell in cells]
    values = tuple(value for cell in plain if (value := number(cell)) is not None)
    if len(values) != 4:
        raise ValueError(f"{where}: the eyes must be four numbers, x y x y, not {list(cells)}.")
    doubtful = [cell for cell in plain if re.fullmatch(r"[1-9][,.]\d{3}", cell)]
    for cell in doubtful:
        if not any(cell[1] in other for other in plain if other not in doubtful):
            raise ValueError(
                f"{where}: the {cell[1]!r} in {cell!r} could mark thousands or decimals. Write the "
                "number without it, or with a fourth decimal."
            )
    return values
