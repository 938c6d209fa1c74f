"""What every layout is reduced to before any pixel is read."""

from pathlib import Path
from typing import NamedTuple

Eyes = tuple[float, ...]  # x, y, x, y


class Entry(NamedTuple):
    """One picture: a file for each band, and what is known about it."""

    files: tuple[Path, ...]
    label: str = ""
    eyes: Eyes | None = None
    train: bool | None = None
