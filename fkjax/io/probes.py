"""Streams unlabelled images, one at a time, prepared as a model's training images were."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fkjax.io import folders
from fkjax.io.arrays import read_arrays
from fkjax.io.decode import UnusableImageError
from fkjax.io.entries import Entry
from fkjax.io.eye_list import EyeList
from fkjax.io.layouts import array_layout
from fkjax.io.manifest import read_manifest
from fkjax.io.prepare import prepare, read_entry, with_alignment
from fkjax.io.preprocessing import Preprocessing

Source = str | os.PathLike[str]


class Probe(NamedTuple):
    """A file with either its image or the reason why it has none, and any label."""

    path: str
    image: np.ndarray | None = None
    problem: str | None = None
    label: str = ""


def stream_probes(
    sources: Source | Iterable[Source],
    preprocessing: Preprocessing,
    *,
    eyes: Source | None = None,
    detect: bool = False,
    labelled: bool = False,
) -> Iterator[Probe]:
    """Yields a `Probe` for each picture, holding one image in memory at a time.

    Args:
        sources: image files, folders, .csv or .tsv manifests, and .npz or .mat files, each of
            which is read whole.
        preprocessing: the model's. With bands, a file's partners are found by their folders.
        eyes: an eye list, for a model that aligns its images.
        detect: whether to find the eyes that are not given, even if the model's were all given.
        labelled: whether every source must give labels, as only manifests and array files can.
    """
    paths = _existing(sources)
    manifests = {
        path: read_manifest(path, preprocessing.bands, [], labelled=labelled)
        for path in paths
        if path.suffix.lower() in (".csv", ".tsv") and path.is_file()
    }
    for path in paths:
        if labelled and path not in manifests and not array_layout(path):
            raise ValueError(
                f"Say who {path} is claimed to be with --label, or give a manifest with the "
                "columns path and label."
            )
        if array_layout(path) and preprocessing.align != "none":
            raise ValueError(f"{path} holds arrays, but the model aligns image files.")
    known = eyes is not None or any(row.eyes for rows in manifests.values() for row in rows)
    steps = with_alignment(preprocessing, eyes=known, detect=detect, fixed=True)
    return _stream(paths, manifests, steps, None if eyes is None else EyeList(eyes), labelled)


def _existing(sources: Source | Iterable[Source]) -> list[Path]:
    given = [sources] if isinstance(sources, str | os.PathLike) else sources
    paths = [Path(source).expanduser() for source in given]
    for path in paths:
        if not path.exists():
            raise ValueError(f"{path} does not exist. Give image files or folders.")
    return paths


def _stream(
    paths: list[Path],
    manifests: dict[Path, list[Entry]],
    steps: Preprocessing,
    eyes: EyeList | None,
    labelled: bool,
) -> Iterator[Probe]:
    for source in paths:
        if layout := array_layout(source):
            images, labels = read_arrays(source, layout, None, labelled=labelled, size=steps.size)
            for at, image in enumerate(images):
                yield Probe(f"{source}#{at}", prepare(image, None, steps), label=str(labels[at]))
            continue
        pictures = manifests[source] if source in manifests else folders.walk([source], [])
        for picture in pictures:
            file = picture.files[0] if isinstance(picture, Entry) else picture
            try:
                entry = picture if isinstance(picture, Entry) else _paired(file, steps.bands)
                if entry.files[0] != file and _is_listed(entry.files[0], paths):
                    continue  # This picture has its turn under its first band's file.
                entry = eyes.attach(entry) if eyes else entry
                image = prepare(*read_entry(entry, steps), steps)
                yield Probe(str(file), image, label=entry.label)
            except UnusableImageError as error:
                yield Probe(str(file), problem=str(error))


def _paired(file: Path, bands: tuple[str, ...]) -> Entry:
    return Entry(folders.partners(file, bands) if bands else (file,))


def _is_listed(file: Path, paths: list[Path]) -> bool:
    return any(file.is_relative_to(path) for path in paths)
