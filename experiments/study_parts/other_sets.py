"""Data sets besides --data: background people, and images from elsewhere."""

from typing import NamedTuple

import numpy as np
from absl import flags

from experiments.support.trial import Source
from fkjax import data_flags
from fkjax.io.dataset import load_dataset
from fkjax.io.identity import content_ids
from fkjax.io.pixels import DEFAULT_SIZE
from fkjax.recognition.faces import prepare

# The other flags, such as --pattern and --eyes, describe the files of --data alone.
_FOR_EVERY_SET = ("colour", "bands", "size", "detect", "skip_unusable")


class Labelled(NamedTuple):
    """Prepared images and their labels: what `fit` takes as a background."""

    images: np.ndarray
    labels: np.ndarray

    def take(self, rows: np.ndarray) -> "Labelled":
        """Returns some of the images."""
        return Labelled(self.images[rows], self.labels[rows])


def of_source(source: Source) -> Labelled:
    """Returns the images of --data."""
    return Labelled(source.faces(DEFAULT_SIZE).images, source.data.labels)


def load(source: Source, values: flags.FlagValues, flag: str, path: str) -> Labelled:
    """Reads and prepares the set at `path`, which the flag named `flag` gave."""
    given = {k: v for k, v in data_flags.keywords(values).items() if k in _FOR_EVERY_SET}
    try:
        data = load_dataset(path, progress=True, **given)
        images = prepare(data.images, DEFAULT_SIZE, {}).images
    except ValueError as error:
        raise ValueError(f"--{flag}: {error}") from error
    if images.shape[3] != (bands := of_source(source).images.shape[3]):
        raise ValueError(
            f"--{flag}: {path} has {images.shape[3]} band(s) and --data has {bands}. Give sets of "
            "one kind."
        )
    return Labelled(images, data.labels)


def also_in(own: Labelled, other: Labelled) -> np.ndarray:
    """Returns which of `own` images show a person of `other`: by name, or by a shared image.

    Numbers are not names: any two sets may count their people from zero.
    """
    count = len(other.labels)
    shared = content_ids([*other.images, *own.images])[count:] < count
    if own.labels.dtype.kind == other.labels.dtype.kind == "U":
        shared |= np.isin(own.labels, other.labels)
    return np.isin(own.labels, own.labels[shared])
