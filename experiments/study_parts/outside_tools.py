"""Other people's recognisers, on the same 8-bit images as ours. They need `fkjax[baselines]`."""

import functools
import importlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from experiments.study_parts import tuning
from experiments.study_parts.tuning import Setting


class Tool(NamedTuple):
    """A recogniser.

    Attributes:
        name: for tables.
        module: the module that it needs.
        predict: from training images, their labels, probes and a setting to the probes' labels.
        grid: the values to try for each of its options. The first ones are its usual setting.
        least: how many images it needs of at least one person.
    """

    name: str
    module: str
    predict: Callable[..., np.ndarray]
    grid: dict[str, tuple[Any, ...]]
    least: int = 1

    def installed(self) -> bool:
        """Whether it can run. Plain OpenCV has no `cv2.face`."""
        try:
            importlib.import_module(self.module)
        except ImportError:
            return False
        return True

    def settings(self) -> list[Setting]:
        """Returns every combination in the grid, the usual one first."""
        return tuning.combinations(self.grid)

    def tune(self, images: np.ndarray, labels: np.ndarray) -> Setting | None:
        """Returns the best setting on held-out training images, or None if none can be spared."""
        folds = list(tuning.folds(labels, self.least))

        def errors(setting: Setting) -> int:
            return sum(
                np.sum(
                    self.predict(images[~out], labels[~out], images[out], **setting) != labels[out]
                )
                for out in folds
            )

        return min(self.settings(), key=errors) if folds else None


def equalised(images: np.ndarray) -> np.ndarray:
    """Returns `cv2.equalizeHist` of each 8-bit image, for a tool that has no OpenCV beside it."""
    result = np.empty_like(images)
    for index, image in enumerate(images):
        below = np.cumsum(np.bincount(image.ravel()))
        below -= below[image.min()]
        result[index] = np.rint(below * (255 / max(below[-1], 1)))[image]
    return result


def _opencv(
    kind: str,
    images: np.ndarray,
    labels: np.ndarray,
    probes: np.ndarray,
    *,
    equalise: bool = False,
    cells: int | None = None,
    **options: int,
) -> np.ndarray:
    if equalise:
        images, probes = equalised(images), equalised(probes)
    if cells:
        options |= {"grid_x": cells, "grid_y": cells}
    model = getattr(importlib.import_module("cv2.face"), f"{kind}FaceRecognizer_create")(**options)
    model.train(list(images), labels)
    return np.array([model.predict(probe)[0] for probe in probes])


def _pca_svc(
    images: np.ndarray,
    labels: np.ndarray,
    probes: np.ndarray,
    *,
    equalise: bool,
    components: int,
    whiten: bool,
    kernel: str,
) -> np.ndarray:
    from sklearn.decomposition import PCA
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import SVC

    if equalise:
        images, probes = equalised(images), equalised(probes)
    train, test = (x.reshape(len(x), -1).astype(np.float32) / 255 for x in (images, probes))
    pca = PCA(min(components, len(train) - 1), whiten=whiten, random_state=0)
    return make_pipeline(pca, SVC(C=1000, kernel=kernel)).fit(train, labels).predict(test)


TOOLS = {
    "lbph": Tool(
        "OpenCV LBPH",
        "cv2.face",
        functools.partial(_opencv, "LBPH"),
        {"radius": (1, 2, 3), "cells": (8, 5, 3)},
    ),
    "eigenfaces": Tool(
        "OpenCV Eigenfaces",
        "cv2.face",
        functools.partial(_opencv, "Eigen"),
        {"equalise": (True, False), "num_components": (0, 50)},  # Zero keeps them all.
    ),
    "fisherfaces": Tool(
        "OpenCV Fisherfaces",
        "cv2.face",
        functools.partial(_opencv, "Fisher"),
        {"equalise": (True, False)},
        least=2,
    ),
    "svc": Tool(
        "scikit-learn PCA + SVC",
        "sklearn.svm",
        _pca_svc,
        {
            "equalise": (False, True),
            "components": (150, 40),
            "whiten": (True, False),
            "kernel": ("linear", "rbf"),
        },
    ),
}
