"""Streams probes from files, one at a time, prepared as a model's training images were."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fkjax.io import folders
from fkjax.io.arrays import read_arrays
from fkjax.io.decode import UnusableImageError, is_image
from fkjax.io.entries import Entry
from fkjax.io.eye_list import EyeList
from fkjax.io.intake import Intake
from fkjax.io.layouts import ARRAY_LAYOUTS, array_layout, choose_layout, list_entries
from fkjax.io.manifest import read_manifest
from fkjax.io.pictures import as_pictures

Source = str | os.PathLike[str]


class Probe(NamedTuple):
    """A file with either its image or the reason why it has none, and any label."""

    path: str
    image: np.ndarray | None = None
    problem: str | None = None
    label: str = ""


def stream_probes(
    sources: Source | Iterable[Source],
    intake: Intake,
    *,
    labelled: bool = False,
    layout: str | None = None,
    pattern: str | None = None,
    eyes: Source | None = None,
    detect: bool | None = None,
    feret_set: str | None = None,
    image_shape: tuple[int, int] | None = None,
) -> Iterator[Probe]:
    """Yields a `Probe` for each picture, holding one image in memory at a time.

    Args:
        sources: image files, folders, manifests, and array files, each of which is read whole.
        intake: the model's. With bands, a file's partners are found by their folders.
        labelled: whether every source must give labels. If not, files may be named anyhow.
        layout, pattern, eyes, detect, feret_set, image_shape: as for `load_dataset`.
    """
    given = [sources] if isinstance(sources, str | os.PathLike) else sources
    paths, bands = [Path(source).expanduser() for source in given], intake.steps.bands
    listed: dict[Path, list[Entry]] = {}
    stored: dict[Path, str] = {}
    for path in paths:
        if not path.exists():
            raise ValueError(f"{path} does not exist. Give image files or folders.")
        table = path.suffix.lower() in (".csv", ".tsv") or layout == "manifest"
        if path.is_dir():
            if labelled or feret_set or layout == "feret":
                kind = choose_layout(path, layout, pattern, None, feret_set)
                listed[path] = list_entries(
                    path, kind, [], bands=bands, pattern=pattern, label=None, feret_set=feret_set
                )
        elif kind := array_layout(path):
            stored[path] = kind
        elif layout in ARRAY_LAYOUTS and not is_image(path):
            stored[path] = layout
        elif table and not is_image(path):
            listed[path] = read_manifest(path, bands, [], labelled=labelled)
        elif labelled and pattern:
            files = _paired(path, bands).files
            listed[path] = folders.label_by_pattern([(path, files)], pattern)
        elif labelled:
            raise ValueError(
                f"Say who {path} is claimed to be with --label or --pattern, or give a folder for "
                "each person or a manifest with the columns path and label."
            )
    known = eyes is not None or any(row.eyes for rows in listed.values() for row in rows)
    intake = intake.for_more(eyes=known, detect=detect)
    eye_list = None if eyes is None else EyeList(eyes)

    def probes(source: Path) -> Iterator[Probe]:
        if source in stored:
            arrays, labels = read_arrays(
                source, stored[source], image_shape, labelled=labelled, size=intake.steps.size
            )
            images = as_pictures(arrays, len(labels) if labelled else None, intake.bands)
            for at, image in enumerate(images):
                yield _probe(intake, image, f"{source}#{at}", str(labels[at]) if labelled else "")
            return
        for picture in listed[source] if source in listed else folders.walk([source], []):
            file = picture.files[0] if isinstance(picture, Entry) else picture
            try:
                entry = picture if isinstance(picture, Entry) else _paired(file, bands)
                if entry.files[0] != file and any(map(entry.files[0].is_relative_to, paths)):
                    continue  # This picture has its turn under its first band's file.
                entry = eye_list.attach(entry) if eye_list else entry
            except UnusableImageError as error:
                yield Probe(str(file), problem=str(error))
            else:
                yield _probe(intake, entry, str(file), entry.label)

    return (probe for source in paths for probe in probes(source))


def _probe(intake: Intake, picture: Any, path: str, label: str) -> Probe:
    try:
        return Probe(path, intake.prepare(*intake.read(picture)), label=label)
    except UnusableImageError as error:
        return Probe(path, problem=str(error))


def _paired(file: Path, bands: tuple[str, ...]) -> Entry:
    return Entry(folders.partners(file, bands) if bands else (file,))
