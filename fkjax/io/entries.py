"""What every layout is reduced to before any pixel is read."""

import unicodedata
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
