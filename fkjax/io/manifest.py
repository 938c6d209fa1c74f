"""CSV manifests: a path (or one per band) and a label, perhaps eyes and a train/test column."""

import os
import re
import unicodedata
from pathlib import Path

from fkjax.io import eye_columns, tables
from fkjax.io.entries import Entry
from fkjax.io.notes import some, tell

_LABEL_COLUMNS = (  # The first group that the header has decides.
    ("label",),
    ("person", "identity", "personid", "subjectid", "personname"),
    ("subject", "name", "class", "id"),
)
_TITLE_ROWS = 200
_SPLIT_COLUMNS = ("split", "traintest", "set", "subset", "partition", "train", "istrain")
_SIDES = dict.fromkeys(("train", "training", "gallery"), True) | dict.fromkeys(
    ("test", "testing", "probe"), False
)
_ANSWERS = dict.fromkeys(("1", "true", "yes"), True) | dict.fromkeys(("0", "false", "no"), False)


def read_manifest(
    file: Path, bands: tuple[str, ...], notes: list[str], *, labelled: bool = True
) -> list[Entry]:
    """Returns a manifest's rows. Paths are relative to its folder."""
    header, rows = _table(file, bands, labelled)
    paths = _path_columns(header, bands)
    rows = [
        (line, tables.padded(cells, header, f"{file}, line {line}"))
        for line, cells in _without_comments(file, rows, paths[0])
    ]
    label = _label_column(file, header, rows) if labelled else next(iter(_labels(header)), None)
    eyes = eye_columns.find(file, header)
    side = tables.find_column(header, _SPLIT_COLUMNS)
    used = {*paths, label, *eyes, side}
    headings = [tables.heading(cell) for cell in header]
    if twice := [header[at] for at in used if at is not None and headings.count(headings[at]) > 1]:
        raise ValueError(f"{file} has two columns named {twice[0]!r}. Keep one.")
    if unused := [cell for at, cell in enumerate(header) if cell and at not in used]:
        eye_like = r"eye.*[xy]$|^[xy].*eye|^(left|right)([xy]|eye)$"
        if not eyes and any(re.search(eye_like, name) for name in headings):
            raise ValueError(
                f"{file} needs four columns for the eyes: {eye_columns.USUAL}. It has "
                f"{some(unused, 8)}."
            )
        tell(notes, f"Ignored the column(s) {some(unused, 8)} of {file.name}")
    entries = []
    for line, cells in rows:
        where = f"{file}, line {line}"
        entries.append(
            Entry(
                tuple(_image(file, cells[at], header[at], where) for at in paths),
                _label(cells[label], where) if labelled and label is not None else "",
                tables.parse_eyes([cells[at] for at in eyes], where),
                None if side is None else _is_train(cells[side], headings[side], where),
            )
        )
    eye_columns.refuse_boxes(file, header, [entry.eyes for entry in entries if entry.eyes])
    _check_spellings(file, entries, notes)
    return entries


def _check_spellings(file: Path, entries: list[Entry], notes: list[str]) -> None:
    """Labels are kept as given, so one name typed in two ways would become two people."""
    by_look: dict[str, str] = {}
    by_letters: dict[str, str] = {}
    for label in dict.fromkeys(entry.label for entry in entries):
        look = " ".join(unicodedata.normalize("NFC", label).replace("\0", "").split())
        if (other := by_look.setdefault(look, label)) != label:
            raise ValueError(
                f"{file} has the labels {other!a} and {label!a}, which differ only in spaces or "
                "invisible characters. Spell each person's label one way."
            )
        if (other := by_letters.setdefault(look.casefold(), label)) != label:
            tell(notes, f"{other!r} and {label!r} in {file.name} count as different people")


def _path_columns(header: list[str], bands: tuple[str, ...]) -> list[int]:
    """Returns the places of the paths, or nothing unless all are there."""
    wanted = [[name := tables.heading(band), f"{name}path", f"path{name}"] for band in bands]
    places = [tables.find_column(header, names) for names in wanted or [list(tables.PATH_COLUMNS)]]
    return [] if None in places else [place for place in places if place is not None]


def _labels(header: list[str]) -> list[int]:
    """Returns the places of the columns that have the best claim to name the person."""
    headings = [tables.heading(cell) for cell in header]
    for group in _LABEL_COLUMNS:
        if names := [name for name in group if name in headings]:
            # Beside a name, an id usually numbers the rows.
            return [headings.index(name) for name in names if name != "id" or "name" not in names]
    return []


def _label_column(file: Path, header: list[str], rows: tables.Rows) -> int:
    """Chooses among several such columns only if they group the rows alike."""
    first, *others = _labels(header)
    for other in others:
        pairs = {(cells[first], cells[other]) for _, cells in rows}
        if any(len(set(values)) != len(pairs) for values in zip(*pairs, strict=True)):
            raise ValueError(
                f"In {file}, either of the columns {header[first]!r} and {header[other]!r} could "
                "be the person. Rename the right one to label."
            )
    return first


def _without_comments(file: Path, rows: tables.Rows, path: int) -> tables.Rows:
    """Keeps rows such as `# 1,a.png`, unless they could be numbered rows, commented out."""
    numbered = any(cells[0].isdigit() for _, cells in rows)
    kept = []
    for line, cells in rows:
        if tables.is_comment(cells):
            cell = "".join(cells[path : path + 1])
            is_row = path == 0 or (re.fullmatch(r"# \d+", cells[0]) and not numbered)
            exists = os.path.isfile(_resolve(file, cell))  # noqa: PTH113  # Any text may come.
            if not exists and not (path and cell and is_row):
                continue
            if not is_row:
                raise ValueError(
                    f"{file}, line {line} begins with {cells[0]!r}, so it could be a row or a "
                    "comment. Delete it, or put the paths in the first column."
                )
        kept.append((line, cells))
    return kept


def _table(file: Path, bands: tuple[str, ...], labelled: bool) -> tuple[list[str], tables.Rows]:
    """Finds the separator and the header together, skipping any title above it."""
    text = tables.read_text(file)
    for _, rows in tables.readings(text):
        # A comment may hold the header, as NumPy writes it, but only if no other row does.
        top = sorted(enumerate(rows[:_TITLE_ROWS]), key=lambda row: tables.is_comment(row[1][1]))
        for at, (_, header) in top:
            if _path_columns(header, bands) and (_labels(header) or not labelled):
                below = rows[at + 1 :]
                return header, [row for row in below if not tables.same_headings(row[1], header)]
    for _, rows in tables.readings(text):  # OpenCV's lists are `path;label` with no header.
        rows = _without_comments(file, rows, 0)
        plain = rows and not bands and all(len(cells) == 2 for _, cells in rows)
        if plain and _resolve(file, rows[0][1][0]).is_file():
            return ["path", "label"], rows
    raise ValueError(
        f"{file} needs a header row with the columns {', '.join(bands) or 'path'} and label, but "
        f"it begins {text.strip().partition(chr(10))[0][:80]!r}. If it has a column for each "
        "sensor, name them with --bands (bands= in Python)."
    )


def _resolve(manifest: Path, cell: str) -> Path:
    return manifest.parent / cell.replace("\\", "/")


def _image(manifest: Path, cell: str, column: str, where: str) -> Path:
    if not cell:
        raise ValueError(f"{where} has no file in the column {column!r}. Add it or drop the row.")
    file = _resolve(manifest, cell)
    if not file.is_file():
        raise ValueError(
            f"{where}: the file {cell!r} in the column {column!r} is missing. Paths are relative "
            "to the manifest's folder, and their letter case counts."
        )
    return file


def _label(cell: str, where: str) -> str:
    if not cell:
        raise ValueError(f"{where} has no label. Add it or drop the row.")
    if "\n" in cell:
        raise ValueError(f"{where}: the label runs over several lines. Close its quotation mark.")
    if re.fullmatch(r"\d([.,]\d+)?E\+\d+", cell, re.IGNORECASE):
        raise ValueError(
            f"{where}: the label {cell!r} is a long number that a spreadsheet has rounded. Format "
            "the column as text and enter the labels again."
        )
    return cell


def _is_train(cell: str, column: str, where: str) -> bool:
    words = _SIDES | _ANSWERS if column in ("train", "istrain") else _SIDES
    if cell.casefold() not in words:
        raise ValueError(f"{where}: the {column} column has {cell!r}. Write train or test.")
    return words[cell.casefold()]
