"""A recipe in NumPy that needs no compilation, and made-up people whom it can tell apart."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fkjax.recognition.calibration import held_out_scores
from fkjax.recognition.features import Extraction
from fkjax.recognition.recipe import Evidence
from fkjax.savable import savable


@savable
@dataclasses.dataclass(frozen=True)
class NearestMean:
    """The cosine to each person's mean image."""

    name: str = "nearest mean"
    size: tuple[int, int] = (32, 24)
    function: Callable | None = None

    @property
    def extraction(self):
        return Extraction((Unit(),))

    def select(self, training, earlier=None):
        return None

    def solve(self, training, terms, folds=()):
        pixels = training.maps[0][:, 0, 0]
        means = [pixels[training.labels == person].mean(0) for person in range(training.classes)]
        impostors = [held_out_scores(self, training, terms, fold) for fold in folds]
        return Means(_unit(np.stack(means))), impostors

    def explain(self, fitted, labels, maps, label):
        boxes = np.array([[0, 0, 0.5, 1], [0.5, 0, 0.5, 1]])
        return Evidence(("top", "=bottom$^$"), boxes, np.array([-0.25, 0.75]))


@dataclasses.dataclass(frozen=True)
class Unit:
    name = "unit pixels"

    def __call__(self, faces):
        return _unit(faces.images)[:, None, None]


class Means(NamedTuple):
    means: np.ndarray

    def scores(self, maps, terms):
        return np.asarray(maps[0])[:, 0, 0] @ np.asarray(self.means).T


def _unit(images):
    rows = images.reshape(len(images), -1).astype(np.float32)
    rows = rows - rows.mean(axis=1, keepdims=True)
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-6)


def portrait(person: int, shot: int) -> np.ndarray:
    """Returns uint8 [32, 24]: a smooth pattern of the person's own, with the shot's noise."""
    waves = np.random.default_rng(person).normal(size=(6, 6))
    down, across = (np.cos(np.outer(np.linspace(0, np.pi, n), range(6))) for n in (32, 24))
    noise = np.random.default_rng([person, shot + 1]).normal(size=(32, 24))
    return np.clip(128 + 12 * down @ waves @ across.T + 2 * noise, 0, 255).astype(np.uint8)
