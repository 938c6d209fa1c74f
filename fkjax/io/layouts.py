"""Decides how a path is laid out, and lists its pictures with their labels."""

from pathlib import Path

from fkjax.io import feret, folders
from fkjax.io.decode import is_image
from fkjax.io.entries import Entry
from fkjax.io.manifest import read_manifest

FOLDER_LAYOUTS = ("folders", "flat", "person", "feret")
ARRAY_LAYOUTS = ("npz", "npy", "mat")
LAYOUTS = (*FOLDER_LAYOUTS, "manifest", *ARRAY_LAYOUTS)


def array_layout(path: Path) -> str | None:
    """Returns which of `ARRAY_LAYOUTS` a file has, or None if the path is no array file."""
    layout = path.suffix.lower()[1:]
    return layout if layout in ARRAY_LAYOUTS and path.is_file() else None


def choose_layout(
    path: Path, layout: str | None, pattern: str | None, label: str | None, feret_set: str | None
) -> str | None:
    """Returns the layout that the options or the kind of file imply, or None for a plain folder."""
    if not path.exists():
        raise ValueError(f"{path} does not exist. Give a folder, a manifest or an array file.")
    if layout is not None and layout not in LAYOUTS:
        raise ValueError(f"--layout (layout= in Python) is {layout!r}; use {', '.join(LAYOUTS)}.")
    implied = {
        "flat": ("pattern", pattern),
        "person": ("label", label),
        "feret": ("feret_set", feret_set),
    }
    for name, (option, value) in implied.items():
        if value is not None and layout not in (None, name):
            raise ValueError(f"--{option} ({option}= in Python) does not go with layout {layout}.")
        if value is not None:
            layout = name
        if layout == name != "feret" and value in (None, ""):
            raise ValueError(f"The layout {name} needs --{option} ({option}= in Python).")
    if path.is_dir():
        if layout not in (None, *FOLDER_LAYOUTS):
            raise ValueError(f"The layout {layout} needs a file, but {path} is a folder.")
        return layout
    if array_layout(path) and layout in (None, "person"):
        return array_layout(path)
    if is_image(path):
        if layout != "person":
            raise ValueError(f"{path} is one image. Say whose with --label (label= in Python).")
        return layout
    if layout in FOLDER_LAYOUTS:
        raise ValueError(f"{path} is a file. --pattern, --label and --feret_set need a folder.")
    return layout or "manifest"


def list_entries(
    path: Path,
    layout: str | None,
    notes: list[str],
    *,
    bands: tuple[str, ...],
    pattern: str | None,
    label: str | None,
    feret_set: str | None,
) -> list[Entry]:
    """Returns the pictures of a folder or a manifest, in no particular order."""
    if layout == "manifest":
        return read_manifest(path, bands, notes)
    listing = folders.list_pictures(path, bands, notes)
    if label is not None:
        return [Entry(files, label) for _, files in listing]
    if pattern is not None:
        return folders.label_by_pattern(listing, pattern)
    if layout == "feret" or (layout is None and feret.looks_like_feret(listing)):
        return feret.read_feret(path, listing, feret_set, notes)
    if layout is None:
        folders.check_one_folder_each(path, listing)
    return folders.label_by_folder(listing, notes)
