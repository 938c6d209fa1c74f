"""Choosing a baseline's setting from training images alone."""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from fkjax.models.model import Gallery
from fkjax.recognition.batches import ranks
from fkjax.recognition.discriminants import GDA
from fkjax.recognition.face_kernel import FaceKernel
from fkjax.recognition.maps import Intensity
from fkjax.recognition.sweep import sweep

Setting = dict[str, Any]
_ENOUGH_HELD_OUT = 200


def combinations(grid: Mapping[str, Sequence[Any]]) -> list[Setting]:
    """Returns every setting of some options, beginning with their first values."""
    return [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]


def describe(setting: Setting) -> str:
    """Returns a setting as a cell of a table."""
    return " ".join(f"{option}={value}" for option, value in setting.items())


def folds(labels: np.ndarray, least: int = 1) -> Iterator[np.ndarray]:
    """Yields masks of each person's first image, then second, until enough have been held out.

    Nobody is left with fewer than `least` images by a fold.
    """
    rank, spare, held = ranks(labels), np.bincount(labels)[labels] > least, 0
    for place in np.unique(rank[spare]):
        if held < _ENOUGH_HELD_OUT:
            yield (fold := spare & (rank == place))
            held += fold.sum()


def tune_classical(recipe: FaceKernel, gallery: Gallery) -> tuple[Setting, FaceKernel] | None:
    """Returns a whole-image recipe at its best setting, or None if no image can be held out."""
    (part,) = recipe.parts
    grid: dict[str, tuple] = {"equalise": (True, False)}
    if part.kernel == "gaussian":
        grid["bandwidth"] = 2, 8, 32
    if isinstance(recipe.discriminant, GDA):
        grid["cutoff"] = 1e-3, 1e-5

    def changed(equalise: bool, cutoff: float | None = None, **fields: Any) -> FaceKernel:
        own = dataclasses.replace(part, map=Intensity(mask=False, equalise=equalise))
        discriminant = GDA(cutoff) if cutoff else recipe.discriminant
        return dataclasses.replace(recipe, parts=(own,), discriminant=discriminant, **fields)

    settings = combinations(grid)
    tried = [changed(**setting) for setting in settings]
    images, labels = gallery.faces.images, gallery.labels
    errors = [
        [
            np.sum(scores.argmax(1) != labels[out])
            for _, scores in sweep(tried, images[~out], labels[~out], images[out])
        ]
        for out in folds(labels)
    ]
    if not errors:
        return None
    best = np.sum(errors, axis=0).argmin()
    return settings[best], tried[best]
