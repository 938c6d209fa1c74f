"""Finds a file's row in a list of names, and keeps one file from getting another's."""

import collections
import filecmp
import functools
import os
import re
import unicodedata
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fkjax.io.decode import UnusableImageError, read_image, without_extension
from fkjax.io.likeness import same_photo

Key = tuple[str, ...]

_TELLING = 20  # An unrelated folder may hold fewer names than this by chance.


def name_parts(name: str | Path) -> Key:
    """Splits a path for matching, blind to the kind of slash, Unicode form, case and extension."""
    return spelling(without_extension(str(name)))


def spelling(name: str) -> Key:
    """Splits a path likewise, but keeps its extension."""
    text = unicodedata.normalize("NFC", name).replace("\\", "/").casefold()
    return tuple(part for part in text.split("/") if part not in ("", "."))


def container(path: str | Path) -> Path:
    """Returns the file on disk: `faces.npz` for `faces.npz#3`, and otherwise the path itself."""
    return Path(re.sub(r"(?i)(\.(npz|npy|mat))#\d+$", r"\1", str(path)))


class Match(NamedTuple):
    """A file's row, and the folder that the row's name would then be relative to."""

    row: int
    root: Path


class FileNames:
    """The paths in an eye list or an embeddings file. They are relative to a set that is unnamed.

    A file gets the row that matches the longest end of its path, unless another file with other
    content has a better claim. The set is looked for in the list's own folder and in each folder
    beside the list: the one that holds the most of the names is the set. Failing that, it is a
    folder beside the list's own that holds them all.
    """

    def __init__(self, file: Path, names: Sequence[str]) -> None:
        self._file = file
        self._home = Path(os.path.normpath(file.absolute())).parent
        names = [name.replace("\\", "/") for name in names]
        self._names = [os.path.normpath(self._home / n) if "../" in n else n for n in names]
        self._rows = collections.defaultdict(list)
        for row, name in enumerate(self._names):
            self._rows[name_parts(name)].append(row)
        self._keys = [name_parts(container(name)) for name in self._names]
        self._wanted = set(self._keys)
        self._folders = {key[:end] for key in self._wanted for end in range(1, len(key))}
        self._held = functools.cache(self._search)
        self._owners: dict[int, Path] = {}

    def find(self, file: Path) -> Match | None:
        """Returns None if a file is not listed. Raises `UnusableImageError` if its namesake is."""
        for path in Path(os.path.normpath(file.absolute())), file.resolve():
            parts = name_parts(path)
            for length in range(len(parts), 0, -1):
                rows = self._rows.get(parts[-length:], [])
                if len(rows) > 1:  # Such as 1.png beside 1.jpg.
                    rows = [row for row in rows if self._is_spelled_as(row, path)]
                if len(rows) == 1:
                    match = Match(rows[0], path.parents[min(length, len(path.parents)) - 1])
                    return self._checked(container(path), match)
        return None

    def claim(self, match: Match, file: Path) -> None:
        """Gives a row to a file, and raises `UnusableImageError` if another file had it."""
        owner = self._owners.setdefault(match.row, file)
        if not _same(container(owner), container(file)):
            raise self.refusal(match.row, file, f"fits both {owner} and {file}")

    def is_exact(self, match: Match) -> bool:
        """Whether a name leads to its file from the list's own folder, or is absolute."""
        if Path(self._names[match.row]).is_absolute():
            return match.root == match.root.parent
        return match.root.resolve() == self._home.resolve()

    def under(self, root: Path, row: int) -> Path | None:
        """Returns the path that a row names if the set is `root`, or None if it is not there."""
        name = Path(self._names[row])
        for file in self._files(root, row):
            return file if container(name) == name else file.with_name(name.name)
        return None

    def _is_spelled_as(self, row: int, file: Path) -> bool:
        return spelling(self._names[row])[-1:] == spelling(file.name)

    def _files(self, root: Path, row: int) -> list[Path]:
        files = self._held(root).get(self._keys[row], [])
        return [file for file in files if self._is_spelled_as(row, file)] or files

    def _checked(self, file: Path, match: Match) -> Match:
        """Returns the match, with the set as its root if the file is a copy of one in the set."""
        row, root = match
        name = container(self._names[row])
        beside = [name] if name.is_absolute() and name.exists() else self._files(root, row)
        if rivals := [other for other in beside if not _same(other, file)]:
            raise self.refusal(row, file, f"also fits {rivals[0]}, not only {file}")
        if self.is_exact(match):
            return match
        # The list's neighbours win a tie against a folder elsewhere, but not against each other.
        needed = len(self._held(root)) + root.is_relative_to(self._home)
        owners = {
            other: folder
            for folder in self._neighbours.get(self._keys[row], [])
            if folder == self._home or len(self._held(folder)) >= needed
            for other in self._files(folder, row)
        }
        far = not (owners or root.is_relative_to(self._home) or needed == len(self._wanted))
        if far:
            owners = {other: folder for folder in self._far for other in self._files(folder, row)}
        for other, folder in owners.items():
            if _same(other, file) or (far and _same(other, file, same_photo)):
                return Match(row, folder)
        if owners:
            raise self.refusal(row, file, f"belongs to {next(iter(owners))}, not to {file}")
        return match

    def refusal(self, row: int, file: Path, reason: str) -> UnusableImageError:
        """Returns the error for a file whose row may be another's."""
        apart = file.absolute().anchor != self._home.anchor  # On another of Windows's drives.
        full = Path(file.absolute() if apart else os.path.relpath(file, self._home)).as_posix()
        return UnusableImageError(
            f"{self._names[row]!r} in {self._file} {reason}. Write each path in full from the "
            f"folder of that list, such as {full!r}."
        )

    @functools.cached_property
    def _neighbours(self) -> dict[Key, list[Path]]:
        """For each name, the folders that hold it, among the list's own and those beside it."""
        found = collections.defaultdict(list)
        for folder in self._home, *map(Path, filter(os.path.isdir, _children(self._home))):
            for key in self._held(folder):
                found[key].append(folder)
        return found

    @functools.cached_property
    def _far(self) -> list[Path]:
        beside = [Path(child) for child in _children(self._home.parent)]
        if len(self._wanted) < _TELLING:
            beside = [folder for folder in beside if folder.name == self._file.stem]
        return [folder for folder in beside if len(self._held(folder)) == len(self._wanted)]

    def _search(self, folder: Path, above: Key = ()) -> dict[Key, list[Path]]:
        """Returns the listed files that a folder holds. Only listed folders are entered."""
        found: dict[Key, list[Path]] = {}
        for child in _children(folder):
            if (key := (*above, *spelling(child.name))) in self._folders and child.is_dir():
                found |= self._search(Path(child.path), key)
            elif (key := (*above, *name_parts(child.name))) in self._wanted and child.is_file():
                found.setdefault(key, []).append(Path(child.path))
        return found


def _children(folder: Path) -> list[os.DirEntry[str]]:
    try:
        return sorted(os.scandir(folder), key=lambda child: child.name)
    except OSError:
        return []


def _same(one: Path, other: Path, alike: Callable[..., bool] = np.array_equal) -> bool:
    """Whether two paths lead to one file, to copies of it, or to the same pixels."""
    try:
        if one == other or one.samefile(other) or filecmp.cmp(one, other, shallow=False):
            return True
        return alike(read_image(one).pixels, read_image(other).pixels)
    except (OSError, UnusableImageError):
        return False
