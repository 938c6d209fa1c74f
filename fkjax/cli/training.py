"""What fit and evaluate learn from: DATA, any --background, and their embeddings."""

import dataclasses
import itertools
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from absl import flags

from fkjax import data_flags
from fkjax.cli import inputs
from fkjax.cli.console import count, say
from fkjax.io.dataset import Dataset, load_dataset
from fkjax.io.embeddings import EmbeddingFile
from fkjax.io.framing import Framing
from fkjax.io.identity import content_ids
from fkjax.io.intake import Intake
from fkjax.io.layouts import array_layout
from fkjax.io.notes import some
from fkjax.io.preprocessing import Preprocessing
from fkjax.io.probes import stream_probes
from fkjax.models import doubts, fitting
from fkjax.models.labels import places
from fkjax.models.model import Model
from fkjax.recognition.recipe import Recipe, has_metric

_FRAMING_IMAGES = 64  # Enough for a mean face.
_SAMPLE = 8  # Of the background's images, to see whether they are whole photos.


class Training(NamedTuple):
    """A data set, and the rest of what `fit` takes."""

    data: Dataset
    embeddings: np.ndarray | None
    background: tuple | None  # Images, labels and any embeddings.


def recipe(options: flags.FlagValues) -> Recipe:
    """Returns the recipe, and refuses flags that do not go with it before anything is read."""
    chosen = inputs.recipe(options)
    if options.background is None:
        if not options.gallery_teaches:
            raise ValueError("--nogallery_teaches needs a --background to learn from.")
        if options.background_pattern is not None:
            raise ValueError("--background_pattern needs a --background to read.")
    elif not has_metric(chosen):
        raise ValueError(f"--recipe={options.recipe} cannot use a --background; the default can.")
    elif not options.background or not Path(options.background).expanduser().exists():
        raise ValueError(
            f"--background {options.background!r} does not exist. Give a folder, a manifest or an "
            "array file."
        )
    return chosen


def load(options: flags.FlagValues, path: str) -> Training:
    """Reads all that the flags name."""
    file = None if options.embeddings is None else EmbeddingFile(options.embeddings)
    data = data_flags.load(options, path)
    if options.background is None:
        return Training(data, file.of_all(data.paths) if file else None, None)
    try:
        others = _background(options, data)
    except ValueError as error:
        raise ValueError(f"--background: {error}") from None
    people = np.unique(others.labels).tolist()
    say(
        f"The background has {count(len(others.labels), 'image')} of "
        f"{count(len(people), 'person', 'people')}: {some(people)}"
    )
    if file is None:
        return Training(data, None, (others.images, others.labels))
    own, theirs = np.split(file.of_all(data.paths + others.paths), [len(data.paths)])
    return Training(data, own, (others.images, others.labels, theirs))


def fit(options: flags.FlagValues, training: Training, rows: Any = ...) -> Model:
    """Fits a model to some rows of the data set. The caller tells its doubts, by path."""
    data, vectors, background = training
    with doubts.quietly():
        return fitting.fit(
            data.images[rows],
            data.labels[rows],
            recipe=recipe(options),
            embeddings=None if vectors is None else vectors[rows],
            background=background,
            gallery_teaches=options.gallery_teaches,
            false_accept_rate=options.false_accept_rate,
            preprocessing=data.preprocessing,
        )


def apart(training: Training) -> Training:
    """Leaves all of the data set's people out of the background, by name or by a shared image.

    `fit` does so only for those in its gallery, and would learn from a test's strangers.
    """
    data, _, background = training
    if background is None:
        return training
    images, labels, *_ = background
    shared = content_ids([*data.images, *images])[len(data.images) :] < len(data.images)
    if labels.dtype.kind == "U":  # Numbers are not names.
        shared |= places(labels, data.labels) >= 0
    if not (gone := np.unique(labels[shared]).tolist()):
        return training
    say(f"Left out of the background, as they are being tested: {some(gone)}")
    kept = ~np.isin(labels, gone)
    if not kept.any():
        raise ValueError("--background has only people who are being tested. Give others.")
    return training._replace(background=tuple(array[kept] for array in background))


def _background(options: flags.FlagValues, gallery: Dataset) -> Dataset:
    """Reads the background as the gallery's model will read its probes."""
    path, steps = Path(options.background).expanduser(), gallery.preprocessing
    bands = np.atleast_3d(gallery.images[0]).shape[2]
    intake = Intake(steps, bands, Framing(gallery.images[:_FRAMING_IMAGES]))
    given = data_flags.keywords(options)
    reading: dict[str, Any] = {name: given.get(name) for name in ("eyes", "detect", "image_shape")}
    if array_layout(path):
        reading["eyes"] = None
    if options.detect is None and steps.align != "none":
        reading["detect"] = True  # An eye list may cover the gallery alone.
    elif options.detect is None:
        _check_cuts(path, intake, reading["image_shape"])
    return load_dataset(
        path,
        preprocessing=intake,
        skip_unusable=options.skip_unusable,
        progress=True,
        **_labelling(options, path, steps),
        **reading,
    )


def _labelling(options: flags.FlagValues, path: Path, steps: Preprocessing) -> dict[str, Any]:
    """Returns the keywords that say who is who. Those that describe DATA seldom fit here too."""
    if options.background_pattern is not None:
        return {"pattern": options.background_pattern}
    if not path.is_dir():
        return {}
    inner = {child.name for child in path.iterdir() if child.is_dir() and child.name[0] != "."}
    if inner - {*steps.bands}:
        return {"layout": "folders"} if options.layout == "folders" else {}
    if options.pattern is None and not inner:
        raise ValueError(
            f"{path} has no folder for each person. Say which part of a file's name is the person "
            'with --background_pattern, such as "^(.+)_".'
        )
    return {"pattern": options.pattern}


def _check_cuts(path: Path, intake: Intake, image_shape: tuple[int, int] | None) -> None:
    """Refuses whole photos that the gallery's crops do not show how to cut."""
    raw = Intake(dataclasses.replace(intake.steps, size=None), intake.bands)
    probes = stream_probes(path, raw, image_shape=image_shape)
    sample = [p.image for p in itertools.islice(probes, _SAMPLE) if p.image is not None]
    whole = raw.for_training(sample).steps.align == "detect"
    if whole and not (intake.framing and any(map(intake.framing.is_wider, sample))):
        raise ValueError(
            f"{path} has whole photos, which cannot be cut as the gallery's crops are. Give "
            "--detect to align both, or --nodetect to take both as they are."
        )
