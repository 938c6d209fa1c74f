"""The grey and colour FERET trees, read from their published layouts."""

import collections
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from fkjax.io.decode import reduced_coordinates
from fkjax.io.entries import Entry, Eyes
from fkjax.io.file_names import name_parts
from fkjax.io.folders import Listing
from fkjax.io.notes import tell
from fkjax.io.tables import parse_eyes

_GREY = r"(?P<person>\d{5})(?P<pose>[a-z]{2})\d{3}(?P<flag>[a-z]*)_(?P<day>\d{6})"
_COLOUR = r"(?P<person>\d{5})_(?P<day>\d{6})_(?P<pose>[a-z]{2})(?:_[a-z]+)?"
_SET_A = {"fa", "fb", "ba", "bj", "bd", "be", "bf", "bg"}
_POSES = {"A": _SET_A, "B": _SET_A | {"bk"}}
_FEWEST_IMAGES = 6
_REDUCTIONS = {"images": 1, "smaller": 2, "thumbnails": 4}
_RETOUCHED = set("defghij")  # Grey flags of a photo that was rescaled, darkened or repainted.


class _Photo(NamedTuple):
    stem: str  # 00012fa010_930831 if grey, and 00012_930831_fb_a in colour.
    person: str
    pose: str
    day: str
    grey: bool
    retouched: bool
    reduction: int
    files: tuple[Path, ...]


def looks_like_feret(listing: Listing) -> bool:
    """Whether most files have FERET's names."""
    return 2 * sum(_parse(files) is not None for _, files in listing) > len(listing)


def is_partly_marked(entries: list[Entry]) -> bool:
    """Whether these are FERET's photos, some with eyes and some without, as its poses are."""
    marked = {entry.eyes is not None for entry in entries}
    return len(marked) == 2 and all(_parse(entry.files) for entry in entries)


def read_feret(root: Path, listing: Listing, subset: str | None, notes: list[str]) -> list[Entry]:
    """Labels a FERET tree, with the eyes of its ground truths, and picks Set A or B if asked."""
    if subset is not None and subset.upper() not in _POSES:
        raise ValueError(f"--feret_set (feret_set= in Python) is {subset!r}; use A or B.")
    photos = [photo for _, files in listing if (photo := _parse(files))]
    if len({photo.grey for photo in photos}) > 1:
        # They are scans of the same photos, and their names do not always say of which.
        grey = subset is not None  # Only the grey set has the poses ba to bk.
        photos = [photo for photo in photos if photo.grey == grey]
        tell(
            notes,
            f"{root} holds both FERET sets, which share photos. Read only the "
            f"{'grey' if grey else 'colour'} one; give the other's folders to read that",
        )
    photos = _without_copies(photos)
    if len(photos) < len(listing):
        tell(notes, f"Skipped {len(listing) - len(photos)} copies or images without a FERET name")
    if subset is not None:
        counts = collections.Counter(photo.person for photo in photos if photo.pose in _SET_A)
        poses = _POSES[subset.upper()]
        photos = [p for p in photos if p.pose in poses and counts[p.person] >= _FEWEST_IMAGES]
    eyes = dict(_ground_truths(root))
    return [
        Entry(p.files, p.person, reduced_coordinates(eyes[p.stem], p.reduction))
        if p.stem in eyes
        else Entry(p.files, p.person)
        for p in photos
    ]


def _parse(files: tuple[Path, ...]) -> _Photo | None:
    *folders, stem = name_parts(os.path.normpath(files[0].absolute()))
    if not (match := re.fullmatch(_GREY, stem) or re.fullmatch(_COLOUR, stem)):
        return None
    flag = match.groupdict().get("flag")
    reduction = max(_REDUCTIONS.get(folder, 1) for folder in ["", *folders[-2:]])
    grey, retouched = flag is not None, bool(_RETOUCHED & set(flag or ""))
    person, pose, day = match.group("person", "pose", "day")
    return _Photo(stem, person, pose, day, grey, retouched, reduction, files)


def _without_copies(photos: list[_Photo]) -> list[_Photo]:
    """Keeps each photo at its largest size, and a retouched one only for want of its original."""
    kept: dict[str, _Photo] = {}
    shots = set()
    for photo in sorted(photos, key=lambda photo: (photo.retouched, photo.reduction)):
        shot = photo.person, photo.pose, photo.day
        if not (photo.retouched and shot in shots):
            kept.setdefault(photo.stem, photo)
        shots.add(shot)
    return list(kept.values())


def _ground_truths(root: Path) -> Iterator[tuple[str, Eyes]]:
    """Yields the names and eyes recorded in a tree, or beside it if it is a folder of images."""
    root = root.resolve()
    trees = {root}
    for folder in root, *root.parents[:3]:
        if folder.name in _REDUCTIONS:
            trees.add(folder.parent / "ground_truths")
        if folder.name.startswith("gray_feret_cd"):  # One disc's truths may cover the other.
            trees.update(folder.parent.glob("gray_feret_cd*/data/ground_truths"))
    for pattern, read in ("recordings.xml", _recordings), ("*.gnd", _name_values):
        for file in sorted({file for tree in trees for file in tree.rglob(pattern)}):
            for name, cells in read(file):
                eyes = parse_eyes(cells, f"{file}, {name}") if len(cells) == 4 else None
                if eyes and min(eyes) >= 0 and any(eyes):
                    yield name_parts(name)[-1], eyes


def _recordings(file: Path) -> Iterator[tuple[str, list[str]]]:
    try:
        recordings = ElementTree.parse(file).iter("Recording")
    except ElementTree.ParseError as error:
        raise ValueError(f"{file} is damaged: {error}.") from error
    for recording in recordings:
        if (url := recording.find("URL[@relative]")) is not None:
            found = [recording.find(f".//Face/{side}Eye") for side in ("Left", "Right")]
            cells = [eye.get(axis, "") for eye in found if eye is not None for axis in "xy"]
            yield url.attrib["relative"], cells


def _name_values(file: Path) -> Iterator[tuple[str, list[str]]]:
    text = file.read_text(encoding="latin-1")
    pairs = re.findall(r"(?:left|right)_eye_coords= *(\S+) +(\S+)", text)
    yield file.stem, [cell for pair in pairs for cell in pair]
