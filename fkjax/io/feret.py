"""The grey and colour FERET trees, read from their published layouts."""

import collections
import re
from pathlib import Path
from xml.etree import ElementTree

from fkjax.io.entries import Entry, Eyes, name_parts
from fkjax.io.folders import Listing
from fkjax.io.notes import tell
from fkjax.io.tables import parse_eyes

_GREY = r"(\d{5})([a-z]{2})\d{3}[a-z]*_\d{6}"  # 00012fa010_930831.tif
_COLOUR = r"(\d{5})_\d{6}_([a-z]{2})(?:_[a-z]+)?"  # 00012_930831_fb_a.ppm.bz2
_SET_A = {"fa", "fb", "ba", "bj", "bd", "be", "bf", "bg"}
_POSES = {"A": _SET_A, "B": _SET_A | {"bk"}}
_FEWEST_IMAGES = 6
_REDUCED_COPIES = {"smaller", "thumbnails"}


def looks_like_feret(listing: Listing) -> bool:
    """Whether most files have FERET's names."""
    return 2 * sum(_parse(name) is not None for name, _ in listing) > len(listing)


def read_feret(root: Path, listing: Listing, subset: str | None, notes: list[str]) -> list[Entry]:
    """Labels a FERET tree, with the eyes of any recordings.xml, and picks Set A or B if asked."""
    if subset is not None and subset.upper() not in _POSES:
        raise ValueError(f"--feret_set (feret_set= in Python) is {subset!r}; use A or B.")
    eyes = _recorded_eyes(root)
    posed: dict[str, tuple[str, Entry]] = {}
    for name, files in listing:
        if (parsed := _parse(name)) and not _REDUCED_COPIES & set(name.parts):
            stem = name_parts(name)[-1]
            posed.setdefault(stem, (parsed[1], Entry(files, parsed[0], eyes.get(stem))))
    if len(posed) < len(listing):
        tell(notes, f"Skipped {len(listing) - len(posed)} copies or images without a FERET name")
    if subset is None:
        return [entry for _, entry in posed.values()]
    counts = collections.Counter(entry.label for pose, entry in posed.values() if pose in _SET_A)
    return [
        entry
        for pose, entry in posed.values()
        if pose in _POSES[subset.upper()] and counts[entry.label] >= _FEWEST_IMAGES
    ]


def _parse(name: Path) -> tuple[str, str] | None:
    """Returns the person and the pose."""
    stem = name_parts(name)[-1]
    match = re.fullmatch(_GREY, stem) or re.fullmatch(_COLOUR, stem)
    return (match[1], match[2]) if match else None


def _recorded_eyes(root: Path) -> dict[str, Eyes | None]:
    eyes = {}
    beside = root.resolve().parent.glob("ground_truths/xml/recordings.xml")  # Of data/images.
    for file in sorted({*root.rglob("recordings.xml"), *beside}):
        try:
            recordings = ElementTree.parse(file).iter("Recording")
        except ElementTree.ParseError as error:
            raise ValueError(f"{file} is damaged: {error}.") from error
        for recording in recordings:
            url = recording.find("URL[@relative]")
            found = [recording.find(f".//Face/{side}Eye") for side in ("Left", "Right")]
            cells = [eye.get(axis, "") for eye in found if eye is not None for axis in "xy"]
            if url is not None and len(cells) == 4:
                name = url.attrib["relative"]
                eyes[name_parts(name)[-1]] = parse_eyes(cells, f"{file}, {name}")
    return eyes
