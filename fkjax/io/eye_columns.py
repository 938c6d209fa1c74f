"""Which columns of a table hold the eyes, and whether they really do."""

import re
from collections.abc import Sequence
from pathlib import Path

from fkjax.io.entries import Eyes
from fkjax.io.tables import heading

USUAL = "left_eye_x, left_eye_y, right_eye_x and right_eye_y"

_EYE = re.compile("eye|pupil|iris", re.IGNORECASE)
_PAIRS = (("left", "right"), ("l", "r"), ("le", "re"), ("0", "1"), ("1", "2"))
_STEEPEST = 0.6  # Rise over run between two eyes: 31 degrees.


def find(file: Path, header: Sequence[str]) -> list[int]:
    """Returns the places of the x, y, x, y columns, or nothing if the header lacks any."""
    plain = [
        re.sub(f"{_EYE.pattern}|center|centre|coord|pos", "", heading(cell)) for cell in header
    ]
    with_eye = [at for at, cell in enumerate(header) if _EYE.search(cell)]
    for places in with_eye, range(len(header)):
        for pair in _PAIRS:
            found = [
                [at for at in places if plain[at] in (side + axis, axis + side)]
                for side in pair
                for axis in "xy"
            ]
            if not all(found):
                continue
            if twice := [header[ats[1]] for ats in found if len(ats) > 1]:
                raise ValueError(f"{file} has two columns like {twice[0]!r}. Keep one.")
            return [ats[0] for ats in found]
    return []


def refuse_boxes(file: Path, header: Sequence[str], rows: Sequence[Eyes]) -> None:
    """Refuses numbers that no heading calls eyes, if they look like the boxes of faces."""
    if any(_EYE.search(header[at]) for at in find(file, header)):
        return
    steep = sum(abs(y2 - y1) > _STEEPEST * abs(x2 - x1) for x1, y1, x2, y2 in rows)
    squares = len({row[2:] for row in rows}) > 1 and all(w == h for _, _, w, h in rows)
    if 2 * steep > len(rows) or squares:
        raise ValueError(
            f"{file} seems to hold face boxes, not eyes: its pairs of points are not side by side. "
            f"Leave those numbers out or, if they are eyes, name their columns {USUAL}."
        )
