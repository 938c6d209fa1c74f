"""What every layout is reduced to before any pixel is read."""

import os
import unicodedata
from collections.abc import Container
from pathlib import Path
from typing import NamedTuple

from fkjax.io.decode import without_extension

Eyes = tuple[float, ...]  # x, y, x, y


class Entry(NamedTuple):
    """One picture: a file for each band, and what is known about it."""

    files: tuple[Path, ...]
    label: str = ""
    eyes: Eyes | None = None
    train: bool | None = None


def name_parts(name: str | Path) -> tuple[str, ...]:
    """Splits a path for matching, blind to the kind of slash, Unicode form, case and extension."""
    text = unicodedata.normalize("NFC", str(name)).replace("\\", "/").casefold()
    return tuple(part for part in without_extension(text).split("/") if part not in ("", "."))


def longest_end(file: Path, names: Container[tuple[str, ...]]) -> tuple[str, ...]:
    """Returns the longest end of a file's `name_parts` that is among `names`, or nothing."""
    parts = name_parts(os.path.normpath(file.absolute()))
    return next((parts[at:] for at in range(len(parts)) if parts[at:] in names), ())
