"""Eye lists: an image's name, then x y of each eye, perhaps followed by other landmarks."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from fkjax.io import eye_columns, tables
from fkjax.io.decode import without_extension
from fkjax.io.entries import Entry, Eyes
from fkjax.io.file_names import FileNames, spelling
from fkjax.io.notes import some

_NAME_COLUMNS = (*tables.PATH_COLUMNS, "imageid", "name")


class EyeList:
    """Gives each picture the row that names it."""

    def __init__(self, file: str | os.PathLike[str]) -> None:
        path = Path(file).expanduser()
        rows = _read(path)
        self._eyes = list(rows.values())
        self._names = FileNames(path, list(rows))

    def attach(self, entry: Entry) -> Entry:
        """Returns the entry with its eyes, or as it was if it is not listed.

        Raises `UnusableImageError` if the row that fits it is another file's.
        """
        if (match := self._names.find(entry.files[0])) is None:
            return entry
        self._names.claim(match, entry.files[0])
        return entry._replace(eyes=self._eyes[match.row])


def _read(file: Path) -> dict[str, Eyes]:
    separator, rows = max(
        tables.readings(tables.read_text(file)),
        key=lambda reading: sum(_is_data(cells) for _, cells in reading[1]),
        default=("", []),
    )
    first = next((at for at, (_, cells) in enumerate(rows) if _is_data(cells)), None)
    if first is None:
        raise ValueError(f"{file} is no eye list: each line needs an image's name, then x y x y.")
    header, start = _header(file, rows[:first], rows[first][1])
    found: dict[str, Eyes] = {}
    names: dict[tuple[str, ...], str] = {}
    for where, name, numbers in _split(file, header, rows[start:], separator):
        eyes = tables.parse_eyes(numbers, where)
        if eyes and found.setdefault(names.setdefault(spelling(name), name), eyes) != eyes:
            raise ValueError(f"{where}: {name!r} is listed twice. Keep one line.")
    eye_columns.refuse_boxes(file, header, list(found.values()))
    return found


def _header(file: Path, above: tables.Rows, data: list[str]) -> tuple[list[str], int]:
    """Returns the headings, if any, and where the rows begin. Faulty rows are not titles."""
    width = sum(map(bool, data))
    candidates = [  # A comment counts only if it has a word for each column, as NumPy writes it.
        (at, line, cells)
        for at, (line, cells) in enumerate(above)
        if not tables.is_comment(cells) or len(cells) + _is_coordinate(cells[0]) == len(data)
    ]
    for at, _, cells in reversed(candidates):
        if eye_columns.find(file, cells):
            return cells, at + 1
    for _, line, cells in candidates:
        filled = [cell for cell in cells if cell]
        axes = [tables.heading(cell) for cell in filled[1:5]]
        if axes == ["x", "y", "x", "y"] or _count_numbers(filled):
            continue
        as_wide = len(filled) == width and not tables.is_comment(cells)
        if as_wide or sum(map(_is_coordinate, filled)) >= 2:
            raise ValueError(
                f"{file}, line {line}: the headings {some(filled, 8)} do not say where the eyes "
                f"are. Name the columns file, {eye_columns.USUAL}, or begin a title with '# '."
            )
    faulty = (at for at, _, c in candidates if len(c) == len(data) and _count_numbers(c) >= 2)
    return [], next(faulty, len(above))


def _split(
    file: Path, header: list[str], rows: tables.Rows, separator: str
) -> Iterator[tuple[str, str, list[str]]]:
    """Yields where each row is, its name, and the four cells of its eyes."""
    rows = [
        (line, cells)
        for line, cells in rows
        if not tables.same_headings(cells, header)
        and (not tables.is_comment(cells) or (_is_data(cells) and cells[0] != "#"))
    ]
    if not header:
        for line, cells in rows:
            yield f"{file}, line {line}", *_by_position(cells, spaced=separator == " ")
        return
    if all(len(cells) == len(header) + 1 for _, cells in rows) and _is_coordinate(header[0]):
        header = ["name", *header]  # CelebA and R give the names no heading.
    columns, named = eye_columns.find(file, header), _name_column(file, header)
    for line, cells in rows:
        where = f"{file}, line {line}"
        cells = tables.padded(cells, header, where)
        yield where, cells[named], [cells[column] for column in columns]


def _name_column(file: Path, header: list[str]) -> int:
    if (named := tables.find_column(header, _NAME_COLUMNS)) is not None:
        return named
    others = [at for at, cell in enumerate(header) if not _is_coordinate(cell)]
    others = [at for at in others if header[at]] or others[:1]
    if len(others) != 1:
        raise ValueError(f"{file} needs a column named file, but has {some(header, 8)}.")
    return others[0]


def _is_coordinate(cell: str) -> bool:
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]", cell)
    box = r"[lr]?e?[xy](min|max)?|.*eye.*[xy]|(left|right)[xy]?|top|bottom|w|h|width|height"
    return any(re.fullmatch(box, word.lower()) for word in words)


def _is_data(cells: list[str]) -> bool:
    return _count_numbers(cells) >= 4


def _count_numbers(cells: list[str]) -> int:
    return sum(tables.number(cell) is not None for cell in cells)


def _by_position(cells: list[str], *, spaced: bool) -> tuple[str, list[str]]:
    """Returns a row's name and its first two points, or every number if they do not pair up."""
    filled = [at for at, cell in enumerate(cells) if cell]
    cells = cells[filled[0] : filled[-1] + 1]
    start = 1
    if spaced and without_extension(cells[0]) == cells[0]:  # The name may hold spaces.
        start = len(cells)
        while start > 2 and _count_numbers(cells[start - 2 : start]) == 2:
            start -= 2
        start = start if len(cells) - start >= 4 else 1
    numbers = cells[start:]
    return " ".join(cells[:start]), numbers if _count_numbers(numbers) % 2 else numbers[:4]
