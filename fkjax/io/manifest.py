"""CSV manifests: a path (or one per band) and a label, perhaps eyes and a train/test column."""

import re
import unicodedata
from pathlib import Path

from fkjax.io import tables
from fkjax.io.entries import Entry
from fkjax.io.notes import some, tell

_LABEL_COLUMNS = ("label", "person", "identity", "subject", "personid", "subjectid", "class")
_LAST_RESORTS = ("name", "id")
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
    paths, label = _columns(header, bands)
    eyes = tables.eye_columns(header)
    side = tables.find_column(header, _SPLIT_COLUMNS)
    used = {*paths, label, *eyes, side}
    headings = [tables.heading(cell) for cell in header]
    if twice := [header[at] for at in used if at is not None and headings.count(headings[at]) > 1]:
        raise ValueError(f"{file} has two columns named {twice[0]!r}. Keep one.")
    if unused := [cell for at, cell in enumerate(header) if cell and at not in used]:
        if not eyes and any(re.search(r"eye.*[xy]$|^(left|right)[xy]$", h) for h in headings):
            raise ValueError(
                f"{file} needs four columns for the eyes: left_eye_x, left_eye_y, right_eye_x and "
                f"right_eye_y. It has {some(unused, 8)}."
            )
        tell(notes, f"Ignored the column(s) {some(unused, 8)} of {file.name}")
    entries = []
    for line, cells in rows:
        where = f"{file}, line {line}"
        if any(cells[len(header) :]):
            raise ValueError(
                f"{where} has more cells than the header. Quote a value that holds the separator."
            )
        cells = cells + [""] * len(header)
        entries.append(
            Entry(
                tuple(_image(file, cells[at], header[at], where) for at in paths),
                _label(cells[label], where) if labelled and label is not None else "",
                tables.parse_eyes([cells[at] for at in eyes], where),
                None if side is None else _is_train(cells[side], headings[side], where),
            )
        )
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


def _columns(header: list[str], bands: tuple[str, ...]) -> tuple[list[int], int | None]:
    """Returns the places of the paths (none unless all are there) and of the label."""
    wanted = [[name := tables.heading(band), f"{name}path", f"path{name}"] for band in bands]
    places = [tables.find_column(header, names) for names in wanted or [list(tables.PATH_COLUMNS)]]
    paths = [place for place in places if place is not None]
    label = tables.find_column(header, _LABEL_COLUMNS + _LAST_RESORTS)
    return paths if len(paths) == len(places) else [], label


def _table(file: Path, bands: tuple[str, ...], labelled: bool) -> tuple[list[str], tables.Rows]:
    """Finds the separator and the header together, skipping any title above it."""
    text = tables.read_text(file)
    for rows in tables.readings(text):
        for at, (_, header) in enumerate(rows[:50]):
            paths, label = _columns(header, bands)
            if paths and (label is not None or not labelled):
                return header, [row for row in rows[at + 1 :] if row[1] != header]
    for rows in tables.readings(text):  # OpenCV's lists are `path;label` with no header.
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
