"""Loads labelled images in any of the supported layouts."""

import dataclasses
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from fkjax.io import feret, limits
from fkjax.io.arrays import read_arrays
from fkjax.io.decode import UnusableImageError, stored_size
from fkjax.io.detect import FaceCountError
from fkjax.io.eye_list import EyeList
from fkjax.io.identity import content_ids, digest
from fkjax.io.intake import Intake
from fkjax.io.layouts import ARRAY_LAYOUTS, choose_layout, list_entries
from fkjax.io.notes import some, tell
from fkjax.io.pictures import common_bands
from fkjax.io.pixels import DEFAULT_SIZE, resize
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
        left_out: the label of each picture that was left out, by its path.
    """

    images: np.ndarray
    labels: np.ndarray
    paths: tuple[str, ...]
    train: np.ndarray | None = None
    preprocessing: Preprocessing = dataclasses.field(default_factory=Preprocessing)
    notes: tuple[str, ...] = ()
    left_out: Mapping[str, Any] = dataclasses.field(default_factory=dict)


def load_dataset(
    path: str | os.PathLike[str],
    *,
    layout: str | None = None,
    pattern: str | None = None,
    label: str | None = None,
    eyes: str | os.PathLike[str] | None = None,
    detect: bool | None = None,
    colour: bool = False,
    bands: Sequence[str] = (),
    size: tuple[int, int] | None = None,
    feret_set: str | None = None,
    image_shape: tuple[int, int] | None = None,
    skip_unusable: bool = False,
    preprocessing: Preprocessing | Intake | None = None,
    progress: bool = False,
) -> Dataset:
    """Reads a folder, a CSV manifest or an array file, and aligns the faces of whole photos.

    Files are sorted by person, then by path. Array files keep their own order.

    >>> import fkjax, numpy as np
    >>> np.savez("faces.npz", images=fkjax.load_sample().images[:40:10], labels=list("ABCD"))
    >>> fkjax.load_dataset("faces.npz", size=(56, 46)).images.shape
    (4, 56, 46)

    Args:
        path: the data.
        layout: folders, flat, person, feret, manifest, npz, npy or mat. Seldom needed.
        pattern: a regular expression whose first group, in a file's name, is the person.
        label: the one person whom all the images show.
        eyes: an eye list to align the faces by.
        detect: whether to find the eyes that are not given. If None, they are found where the
            images are whole photos and no eyes are given.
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
    if preprocessing is None:
        intake = Intake(Preprocessing(size, colour=colour, bands=bands))  # type: ignore[arg-type]
    else:
        intake = preprocessing if isinstance(preprocessing, Intake) else Intake(preprocessing)
    notes: list[str] = []
    pictures: list[Any]
    train, known = None, eyes is not None
    if layout in ARRAY_LAYOUTS:
        if known:
            raise ValueError(f"{path} holds arrays, and --eyes needs image files.")
        arrays, labels = read_arrays(
            path, layout, image_shape, labelled=not label, size=intake.steps.size
        )
        pictures, labels = list(arrays), np.full(len(arrays), label) if label else labels
        paths = [f"{path}#{index}" for index in range(len(pictures))]
        intake = dataclasses.replace(intake, bands=intake.bands or common_bands(pictures))
        sizes: Iterable = [arrays.shape[1:3]]
        planes = math.prod(arrays.shape[3:])
    else:
        pictures = list_entries(
            path,
            layout,
            notes,
            bands=intake.steps.bands,
            pattern=pattern,
            label=label,
            feret_set=feret_set,
        )
        pictures.sort(key=lambda entry: (entry.label, entry.files[0].as_posix()))
        if eyes is not None:
            pictures = list(map(EyeList(eyes).attach, pictures))
        elif detect is None and feret.is_partly_marked(pictures):
            detect = True
        known = known or any(entry.eyes for entry in pictures)
        labels = np.array([entry.label for entry in pictures])
        paths = [str(entry.files[0]) for entry in pictures]
        if pictures and pictures[0].train is not None:
            train = np.array([entry.train for entry in pictures])
        sizes = filter(None, (stored_size(entry.files[0]) for entry in pictures))
        planes = max(1, len(intake.steps.bands)) + 2 * intake.steps.colour
    if preprocessing is None:
        intake = intake.for_training(pictures, eyes=known, detect=detect)
    else:
        intake = intake.for_more(eyes=known, detect=detect)
    intake = _with_common_size(intake, iter(sizes), len(pictures) * planes)
    found = _read_all(intake, pictures, paths, labels, notes, skip_unusable, progress)
    if not found:
        sought = intake.steps.align == "detect"
        remedy = ". Give upright, frontal faces, or --nodetect if they are cropped alike." * sought
        raise ValueError(f"{path} has no usable image. {' '.join(notes[-1:])}{remedy}".strip())
    steps, kept, images = intake.steps, list(found), list(found.values())
    if len({image.shape for image in images}) > 1:  # Stored alike, but turned by EXIF or cut.
        steps = dataclasses.replace(steps, size=DEFAULT_SIZE)
        images = [resize(image, DEFAULT_SIZE) for image in images]
    if layout in ARRAY_LAYOUTS:
        steps = dataclasses.replace(steps, colour=not steps.bands and images[0].shape[2:] == (3,))
    for index, first in zip(kept, np.take(kept, content_ids(images)), strict=True):
        if first != index:
            clash = "" if labels[first] == labels[index] else ", but their labels differ"
            tell(notes, f"{paths[index]} is the same image as {paths[first]}{clash}")
    if lost := np.setdiff1d(labels, labels[kept]).tolist():
        tell(notes, f"No usable image is left of {some(lost)}")
    return Dataset(
        np.stack(images),
        labels[kept],
        tuple(paths[index] for index in kept),
        None if train is None else train[kept],
        steps,
        tuple(notes),
        {paths[at]: name for at, name in enumerate(labels.tolist()) if at not in found},
    )


def _with_common_size(intake: Intake, sizes: Iterator[tuple[int, ...]], planes: int) -> Intake:
    """Settles the size from the stored ones, and refuses a set that would not fit in memory."""
    size = intake.steps.size or next(sizes, DEFAULT_SIZE)
    if intake.steps.size is None and any(other != size for other in sizes):
        size = DEFAULT_SIZE
        intake = dataclasses.replace(intake, steps=dataclasses.replace(intake.steps, size=size))
    limits.check_memory(4 * planes * math.prod(size), _REDUCE)
    return intake


def _read_all(
    intake: Intake,
    pictures: list[Any],
    paths: list[str],
    labels: np.ndarray,
    notes: list[str],
    skip: bool,
    progress: bool,
) -> dict[int, np.ndarray]:
    """Returns the usable pictures' prepared images, by index."""
    images, failures, left_out = {}, [], []
    aligned: dict[tuple[Any, bytes], np.ndarray] = {}
    bar = tqdm(pictures, "Reading", leave=False, delay=2, mininterval=1, disable=not progress)
    for index, picture in enumerate(bar):
        try:
            source, eyes = intake.read(picture)
            image = intake.prepare(source, eyes)
        except UnusableImageError as error:
            if skip or isinstance(error, FaceCountError):
                left_out.append(f"Left out {paths[index]}: {error}")
            else:
                failures.append(f"{paths[index]} ({error})")
            continue
        if intake.steps.align != "none":  # Copies stay equal even if their eyes were marked apart.
            image = aligned.setdefault((labels[index], digest(source)), image)
        images[index] = image
    for note in left_out:  # Not earlier, where they would break into the bar.
        tell(notes, note)
    if failures:
        raise ValueError(
            f"Cannot use {some(failures, 5)}. Mend or remove them, or leave them out with "
            "--skip_unusable (skip_unusable= in Python)."
        )
    return images
