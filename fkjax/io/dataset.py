"""Loads labelled images in any of the supported layouts."""

import dataclasses
import math
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from fkjax.io import limits
from fkjax.io.arrays import read_arrays
from fkjax.io.decode import UnusableImageError, stored_size
from fkjax.io.detect import FaceCountError
from fkjax.io.entries import Entry
from fkjax.io.eye_list import EyeList
from fkjax.io.identity import content_ids, digest
from fkjax.io.layouts import ARRAY_LAYOUTS, choose_layout, list_entries
from fkjax.io.notes import some, tell
from fkjax.io.pixels import DEFAULT_SIZE, resize
from fkjax.io.prepare import prepare, read_entry, with_alignment
from fkjax.io.preprocessing import Preprocessing

_REDUCE = "Reduce them as they are read with --size=88x72 (size=(88, 72) in Python), or use fewer."


@dataclasses.dataclass(frozen=True, eq=False)
class Dataset:
    """Labelled images.

    Attributes:
        images: [N, H, W] or [N, H, W, bands], in the files' own range of values.
        labels: [N], as given.
        paths: each image's file (that of its first band), or `file#index` in an array file.
        train: [N] booleans from a manifest's train/test column, or None.
        preprocessing: what was done to the files.
        notes: one line for each thing that was left out or looks wrong.
    """

    images: np.ndarray
    labels: np.ndarray
    paths: tuple[str, ...]
    train: np.ndarray | None = None
    preprocessing: Preprocessing = dataclasses.field(default_factory=Preprocessing)
    notes: tuple[str, ...] = ()


def load_dataset(
    path: str | os.PathLike[str],
    *,
    layout: str | None = None,
    pattern: str | None = None,
    label: str | None = None,
    eyes: str | os.PathLike[str] | None = None,
    detect: bool = False,
    colour: bool = False,
    bands: Sequence[str] = (),
    size: tuple[int, int] | None = None,
    feret_set: str | None = None,
    image_shape: tuple[int, int] | None = None,
    skip_unusable: bool = False,
    preprocessing: Preprocessing | None = None,
    progress: bool = False,
) -> Dataset:
    """Reads a folder, a CSV manifest, an .npz or a .mat file.

    Files are sorted by person, then by path. Array files keep their own order.

    Args:
        path: the data.
        layout: folders, flat, person, feret, manifest, npz or mat. Seldom needed.
        pattern: a regular expression whose first group, in a file's name, is the person.
        label: the one person whom all the images show.
        eyes: an eye list to align the faces by.
        detect: whether to find the eyes that are not given. Needs `fkjax[detect]`.
        colour: whether to keep red, green and blue.
        bands: the folders, or the manifest's columns, that hold each sensor's files.
        size: rows and columns, applied as each image is read. By default images keep their size
            if all have the same, and become 88x72 otherwise or when aligned.
        feret_set: A or B, the thesis's subsets of FERET.
        image_shape: rows and columns of images that an array file stores as flat rows.
        skip_unusable: whether a damaged image, or one without eye positions, is a note and not
            an error. A photo in which `detect` finds no face, or several, is always a note.
        preprocessing: a model's, to use in place of `size`, `colour` and `bands`.
        progress: whether to show a bar on stderr.
    """
    path = Path(path).expanduser()
    layout = choose_layout(path, layout, pattern, label, feret_set)
    steps = preprocessing or Preprocessing(size, colour=colour, bands=bands)  # type: ignore[arg-type]
    notes: list[str] = []
    if layout in ARRAY_LAYOUTS:
        if eyes is not None or detect or steps.align != "none":
            raise ValueError(f"{path} holds arrays, and --eyes and --detect need image files.")
        images, labels = read_arrays(path, layout, image_shape, labelled=not label, size=steps.size)
        labels = np.full(len(images), label) if label else labels
        if steps.size is not None:
            images = np.stack([resize(image, steps.size) for image in images])
        steps = dataclasses.replace(steps, colour=not steps.bands and images.shape[3:] == (3,))
        paths, train = tuple(f"{path}#{index}" for index in range(len(images))), None
    else:
        entries = list_entries(
            path,
            layout,
            notes,
            bands=steps.bands,
            pattern=pattern,
            label=label,
            feret_set=feret_set,
        )
        entries.sort(key=lambda entry: (entry.label, entry.files[0].as_posix()))
        if eyes is not None:
            entries = list(map(EyeList(eyes).attach, entries))
        known = eyes is not None or any(entry.eyes for entry in entries)
        steps = with_alignment(steps, eyes=known, detect=detect, fixed=preprocessing is not None)
        steps = _with_common_size(entries, steps)
        entries, found = _read_all(entries, steps, notes, skip_unusable, progress)
        if not entries:
            raise ValueError(f"{path} has no usable image. {' '.join(notes[-1:])}".strip())
        if len({image.shape for image in found}) > 1:  # Stored alike, but turned by EXIF.
            steps = dataclasses.replace(steps, size=DEFAULT_SIZE)
            found = [resize(image, DEFAULT_SIZE) for image in found]
        images, labels = np.stack(found), np.array([entry.label for entry in entries])
        paths = tuple(str(entry.files[0]) for entry in entries)
        train = None if entries[0].train is None else np.array([entry.train for entry in entries])
    for index, first in enumerate(content_ids(images)):
        if first != index:
            clash = "" if labels[first] == labels[index] else ", but their labels differ"
            tell(notes, f"{paths[index]} is the same image as {paths[first]}{clash}")
    return Dataset(images, labels, paths, train, steps, tuple(notes))


def _with_common_size(entries: list[Entry], steps: Preprocessing) -> Preprocessing:
    """Settles the size from the files' headers, and refuses a set that would not fit in memory."""
    size = steps.size
    if size is None:
        sizes = filter(None, (stored_size(entry.files[0]) for entry in entries))
        size = next(sizes, DEFAULT_SIZE)
        if any(other != size for other in sizes):
            size = DEFAULT_SIZE
            steps = dataclasses.replace(steps, size=size)
    channels = max(1, len(steps.bands)) + 2 * steps.colour
    limits.check_memory(4 * len(entries) * math.prod(size) * channels, _REDUCE)
    return steps


def _read_all(
    entries: list[Entry], steps: Preprocessing, notes: list[str], skip: bool, progress: bool
) -> tuple[list[Entry], list[np.ndarray]]:
    """Returns the usable entries and their prepared images."""
    kept, images, failures, left_out = [], [], [], []
    aligned: dict[tuple[str, bytes], np.ndarray] = {}
    bar = tqdm(entries, "Reading", leave=False, delay=2, mininterval=1, disable=not progress)
    for entry in bar:
        try:
            source, eyes = read_entry(entry, steps)
            image = prepare(source, eyes, steps)
        except UnusableImageError as error:
            if skip or isinstance(error, FaceCountError):
                left_out.append(f"Left out {entry.files[0]}: {error}")
            else:
                failures.append(f"{entry.files[0]} ({error})")
            continue
        if steps.align != "none":  # Copies stay identical even if their eyes were marked apart.
            image = aligned.setdefault((entry.label, digest(source)), image)
        kept.append(entry)
        images.append(image)
    for note in left_out:  # Not earlier, where they would break into the bar.
        tell(notes, note)
    if failures:
        raise ValueError(
            f"Cannot use {some(failures, 5)}. Mend or remove them, or leave them out with "
            "--skip_unusable (skip_unusable= in Python)."
        )
    return kept, images
