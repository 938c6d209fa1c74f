"""Streams unlabelled images, one at a time, prepared as a model's training images were."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fkjax.io import folders
from fkjax.io.decode import UnusableImageError
from fkjax.io.entries import Entry
from fkjax.io.eye_list import EyeList
from fkjax.io.manifest import read_manifest
from fkjax.io.prepare import prepare, read_entry, with_alignment
from fkjax.io.preprocessing import Preprocessing

Source = str | os.PathLike[str]


class Probe(NamedTuple):
    """A file with either its image or the reason why it has none."""

    path: str
    image: np.ndarray | None = None
    problem: str | None = None


def list_probes(sources: Source | Iterable[Source]) -> Iterator[Path]:
    """Yields the given files, and the images under the given folders at any depth, unread."""
    return folders.walk(_existing(sources), [])


def stream_probes(
    sources: Source | Iterable[Source],
    preprocessing: Preprocessing,
    *,
    eyes: Source | None = None,
    detect: bool = False,
) -> Iterator[Probe]:
    """Yields a `Probe` for each picture, holding one image in memory at a time.

    Args:
        sources: image files, folders, and .csv or .tsv manifests, which need no label column.
        preprocessing: the model's. With bands, a file's partners are found by their folders.
        eyes: an eye list, for a model that aligns its images.
        detect: whether to find the eyes that are not given, even if the model's were all given.
    """
    paths = _existing(sources)
    manifests = {
        path: read_manifest(path, preprocessing.bands, [], labelled=False)
        for path in paths
        if path.suffix.lower() in (".csv", ".tsv") and path.is_file()
    }
    known = eyes is not None or any(row.eyes for rows in manifests.values() for row in rows)
    steps = with_alignment(preprocessing, eyes=known, detect=detect, fixed=True)
    return _stream(paths, manifests, steps, None if eyes is None else EyeList(eyes))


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
) -> Iterator[Probe]:
    for source in paths:
        pictures = manifests[source] if source in manifests else folders.walk([source], [])
        for picture in pictures:
            file = picture.files[0] if isinstance(picture, Entry) else picture
            try:
                entry = picture if isinstance(picture, Entry) else _paired(file, steps.bands)
                if entry.files[0] != file and _is_listed(entry.files[0], paths):
                    continue  # This picture has its turn under its first band's file.
                entry = eyes.attach(entry) if eyes else entry
                yield Probe(str(file), prepare(read_entry(entry, steps), entry.eyes, steps))
            except UnusableImageError as error:
                yield Probe(str(file), problem=str(error))


def _paired(file: Path, bands: tuple[str, ...]) -> Entry:
    return Entry(folders.partners(file, bands) if bands else (file,))


def _is_listed(file: Path, paths: list[Path]) -> bool:
    return any(file.is_relative_to(path) for path in paths)
