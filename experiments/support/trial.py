"""One repeat's split of the data, as a study's `measure` sees it."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fkjax import metrics, recipes
from fkjax.io.dataset import Dataset
from fkjax.io.identity import digest
from fkjax.io.notes import some, tell
from fkjax.io.pixels import DEFAULT_SIZE
from fkjax.io.splits import split
from fkjax.models.model import Gallery
from fkjax.recognition.faces import Faces, prepare
from fkjax.recognition.recipe import Recipe
from fkjax.recognition.sweep import Swept, sweep

Size = tuple[int, int]


class Source:
    """The data and the arrays that go with it, prepared once for all repeats."""

    def __init__(self, data: Dataset, arrays: Mapping[str, np.ndarray]) -> None:
        self.data, self.arrays = data, arrays
        self.faces = functools.cache(lambda size: prepare(data.images, size, arrays))
        self.attached: dict[str, Any] = {}
        self.digests: dict[str, list[bytes]] = {}

    def attach(self, name: str, value: Any, *contents: np.ndarray) -> None:
        """Keeps a further input for `measure`. A run resumes only with the same `contents`."""
        self.attached[name], self.digests[name] = value, [*map(digest, contents)]

    def given(self, rows: np.ndarray) -> dict[str, Any]:
        """Returns some prepared images, as the keywords of `fkjax.fit`, `predict` and the like."""
        arrays = {name: array[rows] for name, array in self.arrays.items()}
        return {"images": self.faces(DEFAULT_SIZE).images[rows], "arrays": arrays, "detect": False}

    def unsplit(self, repeat: int, seed: int) -> "Trial":
        """Returns a repeat in which every image is a training image."""
        rows = np.arange(len(self.data.labels))
        return Trial(self, repeat, seed + repeat, rows, rows[:0], np.unique(self.data.labels))

    def trial(self, repeat: int, seed: int, train_per_class: int) -> "Trial":
        """Returns a repeat, whose split has the seed `seed + repeat`."""
        train, test = split(self.data, train_per_class=train_per_class, seed=seed + repeat)
        labels = self.data.labels
        classes = np.unique(labels[train])
        if len(classes) < 2:
            raise ValueError(
                "A study needs training images of at least two people; --data has one."
            )
        known = np.isin(labels[test], classes)
        if not known.any():
            raise ValueError("No test row of the manifest shows a person who has a train row.")
        if not known.all():
            strangers = some(np.unique(labels[test[~known]]).tolist())
            tell([], f"Left out the test images of people without a training image: {strangers}")
        return Trial(self, repeat, seed + repeat, train, test[known], classes)


@dataclasses.dataclass(frozen=True, eq=False)
class Trial:
    """Training and test images.

    Attributes:
        source: `.data` is the whole data set; `.arrays` holds "embeddings" if they were given.
        repeat: from 0.
        seed: this repeat's. Draw everything random from it.
        train: indices into the data.
        test: indices into the data. Each of these people has training images.
        classes: the people's labels, sorted: the columns of every matrix of scores.
        kept: arrays that `measure` wants to hand to `report`, by name. Saved with the rows.
    """

    source: Source
    repeat: int
    seed: int
    train: np.ndarray
    test: np.ndarray
    classes: np.ndarray
    kept: dict[str, ArrayLike] = dataclasses.field(default_factory=dict)

    def columns(self, rows: np.ndarray) -> np.ndarray:
        """Returns the place in `classes` of each of these images' people."""
        return np.searchsorted(self.classes, self.source.data.labels[rows]).astype(np.int32)

    def gallery(self, size: Size) -> Gallery:
        """Returns the training images at a recipe's size."""
        return Gallery(self.source.faces(size).take(self.train), self.columns(self.train))

    def probes(self, size: Size) -> Faces:
        """Returns the test images at a recipe's size."""
        return self.source.faces(size).take(self.test)

    def with_embeddings(self, recipe: Recipe) -> Recipe:
        """Returns the recipe with --embeddings as one more kernel, if they were given."""
        return recipes.with_arrays(recipe, tuple(self.source.arrays))

    def sweep(self, settings: Sequence[Recipe]) -> Iterator[Swept]:
        """Yields the terms and the test scores of recipes of one size, which share their work."""
        (known, labels), probes = self.gallery(settings[0].size), self.probes(settings[0].size)
        arrays = {"arrays": known.arrays, "probe_arrays": probes.arrays}
        return sweep(settings, known.images, labels, probes.images, **arrays)

    def error_percent(self, scores: ArrayLike) -> float:
        """Returns the rank-1 error of scores [test images, classes]."""
        return 100 * metrics.error_rate(np.argmax(scores, axis=1), self.columns(self.test))
