"""Lists of pairs of images, in the form of LFW's pairs.txt, pairsDevTrain.txt and pairsDevTest.txt.

The header gives the number of folds, if there are several, and a count N. Each fold is N lines of
`name number number`, for one person, and then N of `name number name number`, for two.
"""

import os
import re
import unicodedata
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fkjax.io import tables
from fkjax.io.dataset import Dataset
from fkjax.io.notes import some

Picture = tuple[str, int]  # A person, and the number at the end of a file's name.
_FORMS = {True: "name number number", False: "name number name number"}


class Pairs(NamedTuple):
    """Pairs of a data set's images."""

    images: np.ndarray  # [pairs, 2], indices into the data.
    same: np.ndarray  # [pairs], whether both show one person.
    folds: np.ndarray  # [pairs], counted from 0.


def load_pairs(path: str | os.PathLike[str], data: Dataset) -> Pairs:
    """Reads a list, and finds its images in `data`: `Ann_Lee 4` is Ann_Lee's file *_0004.jpg."""
    file = Path(path).expanduser()
    lines = [
        (f"{file}, line {number}", line)
        for number, line in enumerate(tables.read_text(file).split("\n"), 1)
        if (words := _words(line)) and not tables.is_comment(words)
    ]
    if not lines:
        raise ValueError(f"{file} is empty. Give a list of pairs, such as LFW's pairs.txt.")
    folds, each = _header(*lines[0])
    index, images, total = _Index(data), [], 2 * folds * each
    for at, (where, line) in enumerate(lines[1:]):
        if at == total:
            raise ValueError(f"{where} is past the {total} pairs that the header announces.")
        first, second = _pair(where, line)
        same = at % (2 * each) < each
        if (first[0] == second[0]) != same:
            raise ValueError(
                f"{where} should show {'one person' if same else 'two people'} ({_FORMS[same]}): "
                f"by the header, a fold is {each} pairs of one person and then {each} of two. Is "
                "a line above it missing or repeated?"
            )
        if first == second:
            raise ValueError(f"{where} pairs an image with itself. Give two numbers that differ.")
        images.append((index.find(where, first), index.find(where, second)))
    if len(images) < total:
        raise ValueError(
            f"{lines[-1][0]} ends the file after {len(images)} pairs, but the header announces "
            f"{total}. Was it cut short?"
        )
    fold, place = np.divmod(np.arange(total), 2 * each)
    return Pairs(np.array(images), place < each, fold)


def _words(line: str, separators: str = r"\s,;|") -> list[str]:
    cells = (cell.strip().strip('"') for cell in re.split(f"[{separators}]", line))
    return [cell for cell in cells if cell]


def _whole(cell: str) -> int | None:
    """A spreadsheet may have written 4 as 4.0."""
    match = re.fullmatch(r"(\d{1,9})(\.0{1,2})?", cell)
    return int(match[1]) if match else None


def _key(name: object) -> str:
    return "_".join(unicodedata.normalize("NFC", str(name)).split())


def _header(where: str, line: str) -> tuple[int, int]:
    """Returns the number of folds, and of a fold's pairs of each kind."""
    counts = [_whole(word) or 0 for word in _words(line)]
    if len(counts) > 2 or not all(counts):
        raise ValueError(
            f"{where} should be the header, not {line.strip()[:60]!r}: the number of folds and of "
            "a fold's pairs of one person, such as '10 300', or the second alone. Begin a title "
            "with '# '."
        )
    return (counts[0] if len(counts) == 2 else 1), counts[-1]


def _pair(where: str, line: str) -> tuple[Picture, Picture]:
    # A name may hold spaces where something else parts the cells.
    for cells in _words(line, r"\t,;|"), _words(line):
        if len(cells) == 3:
            cells.insert(2, cells[0])
        if len(cells) == 4:
            first, second = _whole(cells[1]), _whole(cells[3])
            if first is not None and second is not None:
                return (_key(cells[0]), first), (_key(cells[2]), second)
    forms = " or ".join(map(repr, _FORMS.values()))
    raise ValueError(f"{where} should be {forms}, not {line.strip()[:80]!r}.")


def _picture(path: str, label: object) -> tuple[str, int | None]:
    match = re.search(r"(\d+)\.\w+$", path)
    return _key(label), int(match[1]) if match else None


class _Index:
    """Finds a data set's images by person and number."""

    def __init__(self, data: Dataset) -> None:
        self._paths = data.paths
        self._left_out = {_picture(*item): item[0] for item in data.left_out.items()}
        self._rows: dict[str, dict[int | None, list[int]]] = {}
        for row, (name, number) in enumerate(map(_picture, data.paths, data.labels.tolist())):
            self._rows.setdefault(name, {}).setdefault(number, []).append(row)

    def find(self, where: str, picture: Picture) -> int:
        name, number = picture
        own = self._rows.get(name, {})
        rows = own.get(number, [])
        if len(rows) == 1:
            return rows[0]
        if rows:
            files = some([self._paths[row] for row in rows])
            cause = f"image {number} of {name} could be any of {files}. Keep one"
        elif picture in self._left_out:
            cause = f"{self._left_out[picture]} was left out on reading. Mend it, or try --nodetect"
        elif not own:
            cause = f"the data has nobody named {name!r}. Give the whole set that the list is for"
        else:
            cause = (
                f"the data has no image {number} of {name}. It needs a file whose name ends in "
                f"that number, such as {name}_{number:04}.jpg"
            )
        raise ValueError(f"{where}: {cause}.")
