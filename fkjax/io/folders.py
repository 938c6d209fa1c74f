"""Layouts made of folders: one for each person, flat with a pattern, or paired by sensor."""

import glob
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from fkjax.io.array_files import is_frame
from fkjax.io.decode import UnusableImageError, is_image, without_extension
from fkjax.io.entries import Entry
from fkjax.io.notes import some, tell

# Pictures with the path that names their person: relative to the root, without the band's folder.
Listing = list[tuple[Path, tuple[Path, ...]]]

_SYSTEM_NAMES = {"__MACOSX", "@eaDir", "$RECYCLE.BIN"}


def walk(roots: Iterable[Path], notes: list[str]) -> Iterator[Path]:
    """Yields the given files and, in sorted order, the images under the given folders."""
    count, examples = 0, []
    for root in roots:
        for file, wanted in _descend(root, ()) if root.is_dir() else [(root, True)]:
            if wanted:
                yield file
            elif (count := count + 1) <= 3:
                examples.append(file.name)
    if count:
        more = ", ..." if count > len(examples) else ""
        tell(notes, f"Skipped {count} hidden or non-image file(s): {', '.join(examples)}{more}")


def _descend(folder: Path, above: tuple[Path, ...]) -> Iterator[tuple[Path, bool]]:
    real = folder.resolve()
    if real in above:  # A link back up the tree.
        return
    try:
        names = sorted(child.name for child in folder.iterdir())
    except OSError as error:
        raise ValueError(f"Cannot list {folder}: {error.strerror}.") from error
    hidden = {name for name in names if name.startswith(".") or name in _SYSTEM_NAMES}
    # Beside anything else, an .npy file more likely holds embeddings or landmarks.
    frames = all(is_frame(folder / name) for name in names if name not in hidden)
    for name in names:
        child = folder / name
        if name in hidden:
            yield child, False
        elif child.is_dir():
            yield from _descend(child, (*above, real))
        else:
            yield child, frames or is_image(child)


def partners(file: Path, bands: tuple[str, ...]) -> tuple[Path, ...]:
    """Returns a picture's file in each band: the same path, but for the band's folder.

    The extensions may differ. Raises an error if a partner is missing or there are two.
    """
    parts = file.parts
    place = _band_place(file, bands)
    found = []
    for band in bands:
        twin = Path(*parts[:place], band, *parts[place + 1 :])
        matches = [twin] if twin.suffix != ".npy" and twin.is_file() else _namesakes(twin)
        if len(matches) != 1:
            raise UnusableImageError(
                f"{file} needs one partner in band {band!r}, such as {twin}, but has "
                f"{len(matches)}. Make them match, or pair the files in a manifest."
            )
        found.append(matches[0])
    return tuple(found)


def _namesakes(file: Path) -> list[Path]:
    stem = without_extension(file.name.removesuffix(".npy"))
    others = list(file.parent.glob(glob.escape(stem) + "*"))
    images = [other for other in others if without_extension(other.name) == stem]
    return images or [other for other in others if other.name == f"{stem}.npy"]


def _band_place(file: Path, bands: tuple[str, ...]) -> int:
    places = [place for place, part in enumerate(file.parts[:-1]) if part in bands]
    if not places:
        raise UnusableImageError(
            f"{file} is in no folder named {' or '.join(bands)}. --bands (bands= in Python) names "
            "a folder for each sensor."
        )
    return places[-1]


def list_pictures(root: Path, bands: tuple[str, ...], notes: list[str]) -> Listing:
    """Finds every picture under a folder, and its partners if there are bands."""
    files = list(walk([root], notes))
    if not files:
        raise ValueError(f"{root} holds no images. Give an array file by its own path.")
    if not bands:
        return [(file.relative_to(root), (file,)) for file in files]
    banded = [file for file in files if set(file.parts[:-1]) & set(bands)] or files
    if len(banded) < len(files):
        tell(notes, f"Skipped {len(files) - len(banded)} image(s) outside {some(bands)}")
    groups = dict.fromkeys(partners(file, bands) for file in banded)
    names = [group[0].parts[len(root.parts) :] for group in groups]
    return [
        (Path(*(part for part in name if part != bands[0])), group)
        for name, group in zip(names, groups, strict=True)
    ]


def check_one_folder_each(root: Path, listing: Listing) -> None:
    """Refuses to guess unless each person plainly has one folder."""
    names = [name for name, _ in listing]
    loose = [name for name in names if len(name.parts) == 1]
    if len(loose) == len(names):
        raise ValueError(
            f"{root} has no folder for each person, only files ({some(loose)}). Say which part of "
            'a name is the person with --pattern (pattern= in Python), such as "^(.+)_" for '
            'Name_0001.ppm or "^([^.]+)" for subject01.happy; or give --label if all show one '
            "person; or pass a manifest."
        )
    if loose:
        raise ValueError(
            f"{root} has both folders and loose images ({some(loose)}). Use --layout=folders "
            "(layout= in Python) to read the folders alone, or --pattern to go by file names."
        )
    direct = {name.parts[0] for name in names if len(name.parts) == 2}
    nested = [name for name in names if name.parts[0] not in direct]
    if nested:
        raise ValueError(
            f"{root} has folders within folders ({some(nested, 1)}). Use --layout=folders (layout= "
            "in Python) if the outer ones are people or --bands if they are sensors; or pass the "
            "folder that holds the people."
        )


def label_by_folder(listing: Listing, notes: list[str]) -> list[Entry]:
    """Names each picture after its outermost folder."""
    if loose := [name for name, _ in listing if len(name.parts) == 1]:
        tell(notes, f"Skipped {len(loose)} image(s) in no person's folder: {some(loose)}")
    return [Entry(files, name.parts[0]) for name, files in listing if len(name.parts) > 1]


def label_by_pattern(listing: Listing, pattern: str) -> list[Entry]:
    """Names each picture after a regular expression's first group, or else its whole match."""
    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise ValueError(f"--pattern {pattern!r} is not a regular expression: {error}.") from error
    entries = []
    for name, files in listing:
        match = expression.search(name.name)
        label = match[min(1, expression.groups)] if match else None
        if not label:
            raise ValueError(
                f"--pattern (pattern= in Python) {pattern!r} finds no person in {name.name!r}. "
                'Give a regular expression whose first group is the person, such as "^(.+)_".'
            )
        entries.append(Entry(files, label))
    return entries
