"""A recipe in NumPy that needs no compilation, and made-up people whom it can tell apart."""

import dataclasses
from collections.abc import Callable

import numpy as np

from fkjax.recognition.calibration import held_out_scores
from fkjax.recognition.recipe import Evidence
from fkjax.savable import savable


@savable
@dataclasses.dataclass(frozen=True)
class NearestMean:
    """The cosine to each person's mean image."""

    name: str = "nearest mean"
    size: tuple[int, int] = (32, 24)
    function: Callable | None = None

    def select(self, gallery, earlier=None):
        return {}

    def solve(self, layout, gallery, folds):
        pixels = _unit(gallery.faces.images)
        means = [pixels[gallery.labels == person].mean(0) for person in range(gallery.classes)]
        strangers = [held_out_scores(self, layout, gallery, fold) for fold in folds]
        return {"means": _unit(np.stack(means))}, strangers

    def scorer(self, layout, state, gallery):
        return lambda faces: _unit(faces.images) @ state["means"].T

    def explain(self, layout, state, gallery, probe, label):
        boxes = np.array([[0, 0, 0.5, 1], [0.5, 0, 0.5, 1]])
        return Evidence(("top", "=bottom$^$"), boxes, np.array([-0.25, 0.75]))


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
