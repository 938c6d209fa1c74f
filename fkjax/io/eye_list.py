"""Eye lists: an image's name, then x y of each eye, perhaps followed by other landmarks."""

import os
from pathlib import Path

from fkjax.io import tables
from fkjax.io.entries import Entry, Eyes, longest_end, name_parts


class EyeList:
    """Gives each picture the row whose name matches the longest end of its path."""

    def __init__(self, file: str | os.PathLike[str]) -> None:
        self._file = Path(file)
        self._rows = _read(self._file)
        self._owners: dict[tuple[str, ...], Path] = {}

    def attach(self, entry: Entry) -> Entry:
        """Returns the entry with its eyes, or as it was if it is not listed."""
        file = entry.files[0]
        name = longest_end(file, self._rows)
        if not name:
            return entry
        owner = self._owners.setdefault(name, file)
        if owner != file and owner.parent.resolve() != file.parent.resolve():
            raise ValueError(
                f"{'/'.join(name)!r} in {self._file} fits both {owner} and {file}. Put the folder "
                "in each name."
            )
        return entry._replace(eyes=self._rows[name])


def _read(file: Path) -> dict[tuple[str, ...], Eyes]:
    rows = max(
        tables.readings(tables.read_text(file)),
        key=lambda rows: sum(_count_numbers(cells) >= 4 for _, cells in rows),
        default=[],
    )
    first = next((at for at, (_, cells) in enumerate(rows) if _count_numbers(cells) >= 4), None)
    if first is None:
        raise ValueError(f"{file} is no eye list: each line needs an image's name, then x y x y.")
    # Rows between the header and the first sound one are faulty, not titles.
    first = next((at + 1 for at in range(first) if tables.eye_columns(rows[at][1])), first)
    header = rows[first - 1][1] if first else []
    columns = tables.eye_columns(header)
    named = tables.find_column(header, (*tables.PATH_COLUMNS, "name"))
    found: dict[tuple[str, ...], Eyes] = {}
    for line, cells in rows[first:]:
        if cells == header:
            continue
        if columns:
            cells = cells + [""] * len(header)
            name, numbers = cells[named or 0], [cells[column] for column in columns]
        else:
            name, numbers = _by_position(cells)
        eyes = tables.parse_eyes(numbers, f"{file}, line {line}")
        if eyes and found.setdefault(name_parts(name), eyes) != eyes:
            raise ValueError(f"{file}, line {line}: {name!r} is listed twice. Keep one line.")
    return found


def _count_numbers(cells: list[str]) -> int:
    return sum(tables.number(cell) is not None for cell in cells)


def _by_position(cells: list[str]) -> tuple[str, list[str]]:
    """Splits a row into its name, which may hold spaces, and the first four numbers."""
    cells = [cell for cell in cells if cell]
    start = len(cells)
    while start > 2 and _count_numbers(cells[start - 2 : start]) == 2:
        start -= 2
    if len(cells) - start < 4:
        start = 1
    return " ".join(cells[:start]), cells[start : start + 4]
