"""The resolution bias (section 4.3.1): distances at each level, and the error that it causes."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping

import numpy as np
from matplotlib.figure import Figure

from experiments.study_parts.window_grid import LEVELS, Setting
from experiments.support.results import Row
from experiments.support.trial import Trial
from fkjax import plots
from fkjax.io.pixels import DEFAULT_SIZE
from fkjax.kernels.face_kernel import resolution_correction
from fkjax.kernels.functions import squared_distances
from fkjax.kernels.regions import extract
from fkjax.models.pure import apply, learn
from fkjax.parallel import one_blas_thread
from fkjax.recognition.face_kernel import FaceKernel
from fkjax.recognition.features import compute_map
from fkjax.recognition.maps import Intensity

_SETTINGS = [Setting(level, "8x10") for level in LEVELS]  # Figure 4.3's windows,
_IMAGES = 78  # and its number of images.


def measure(trial: Trial, single: Callable[[Setting], FaceKernel]) -> Iterator[Row]:
    """Yields each level's mean distance, then a three-level MRFK's error with and without eq. 4.5.

    `single` gives the face kernel of one level. Without the correction one sigma serves all levels,
    so the coarsest level's and the finest's are both tried. The windows stay the same.
    """
    (faces, labels), probes = trial.gallery(DEFAULT_SIZE), trial.probes(DEFAULT_SIZE)
    first, matrices = np.argsort(labels, kind="stable")[:_IMAGES], []
    for setting in _SETTINGS:
        maps = compute_map(Intensity(setting.level), faces.take(first))
        vectors = extract(maps, np.zeros(2, np.int32), window=setting.window)
        matrices.append(np.asarray(squared_distances(vectors, vectors)))
        mean = float(matrices[-1].sum()) / (len(first) * (len(first) - 1))
        corrected = mean * resolution_correction(setting.window, _SETTINGS[0].window)
        yield {**setting.columns, "mean_distance": mean, "corrected_distance": corrected}
    trial.kept["distances"] = np.stack(matrices)

    parts = tuple(single(setting).parts[0] for setting in _SETTINGS)
    recipe = dataclasses.replace(single(_SETTINGS[0]), name="MRFK-123", parts=parts)
    with one_blas_thread():
        terms = learn(recipe, faces.images, labels).terms
    own = np.asarray(terms.gammas)
    for name, gammas in {
        "with eq. 4.5": own,
        "with the sigma of 22x18": np.full_like(own, own.max()),
        "with the sigma of 88x72": np.full_like(own, own.min()),
    }.items():
        fitted = learn(recipe, faces.images, labels, terms=terms._replace(gammas=gammas))
        error = trial.error_percent(np.asarray(apply(fitted, probes.images)))
        yield {"method": f"{recipe.name} {name}", "error_percent": error}


def draw(kept: Mapping[str, np.ndarray]) -> Figure:
    """Figure 4.3: the squared distances in the top left window, as they are and corrected."""
    figure, axes = plots.panels(2, len(_SETTINGS), size=(3.0, 2.5))
    for column, setting, distances in zip(axes.T, _SETTINGS, kept["distances"], strict=True):
        correction = resolution_correction(setting.window, _SETTINGS[0].window)
        shown = {setting.title: distances, f"times {correction:g}": correction * distances}
        for panel, (title, matrix) in zip(column, shown.items(), strict=True):
            figure.colorbar(panel.imshow(matrix, cmap="turbo"))
            panel.set(title=title, xticks=[], yticks=[])
    figure.suptitle("Squared distances between images, before and after eq. 4.5")
    return figure
