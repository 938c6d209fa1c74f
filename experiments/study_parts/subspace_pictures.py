"""Eigenfaces, Fisherfaces, and two-dimensional projections of faces and of Fisher's Iris data."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from experiments.support.trial import Trial
from fkjax import plots
from fkjax.io.pixels import DEFAULT_SIZE
from fkjax.kernels.functions import gaussian_kernel, linear_kernel, squared_distances
from fkjax.subspaces.fisher import fisher
from fkjax.subspaces.gda import gda
from fkjax.subspaces.kpca import kpca
from fkjax.subspaces.subspace import basis_vectors, project

METHODS = ("PCA", "LDA", "KPCA", "GDA")
_BASES = 6
_PEOPLE_FOR_BASES = 40
_PEOPLE_PROJECTED = 5
_IRIS_SIGMA = 0.5916  # Figure 3.3's.


def projections(
    points: np.ndarray, labels: np.ndarray, train: np.ndarray, sigma: float
) -> np.ndarray:
    """Returns [METHODS, points, 2]: the leading coordinates in subspaces of the `train` points."""
    points = points - points[train].mean(0)
    known, classes = labels[train], int(labels.max()) + 1
    found = []
    for kernel, discriminant in (
        (linear_kernel(points, points[train]), fisher),
        (gaussian_kernel(points, points[train], sigma=sigma), gda),
    ):
        rows = np.asarray(kernel)
        for fitted in (
            kpca(rows[train], components=2),
            discriminant(rows[train], known, classes=classes),
        ):
            leading = np.asarray(project(fitted, rows))[:, :2]
            found.append(
                np.pad(leading, ((0, 0), (0, 2 - leading.shape[1])))
            )  # Two classes give one.
    return np.stack(found)


def _first_people(trial: Trial, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns their images as grey rows, their labels, and which are for training."""
    rows = np.concatenate([trial.train, trial.test])
    rows = rows[trial.columns(rows) < count]
    grey = trial.source.faces(DEFAULT_SIZE).images[rows].mean(3, dtype=np.float32) / 255
    return grey.reshape(len(rows), -1), trial.columns(rows), np.isin(rows, trial.train)


def compute(trial: Trial) -> dict[str, np.ndarray]:
    """Returns the arrays that `draw` shows, from the data's first few people."""
    points, labels, train = _first_people(trial, _PEOPLE_FOR_BASES)
    mean = points[train].mean(0)
    centred = points[train] - mean
    kernel = linear_kernel(centred, centred)
    kept = {"mean face": mean.reshape(DEFAULT_SIZE)}
    for name, fitted in (
        ("Eigenface", kpca(kernel, components=_BASES)),
        ("Fisherface", fisher(kernel, labels[train], classes=int(labels.max()) + 1)),
    ):
        kept[name] = np.asarray(basis_vectors(fitted, centred))[:_BASES].reshape(-1, *DEFAULT_SIZE)
    points, labels, train = _first_people(trial, _PEOPLE_PROJECTED)
    sigma = (
        float(np.sqrt(np.mean(np.asarray(squared_distances(points[train], points[train]))))) or 1
    )
    return kept | {
        "projected": projections(points, labels, train, sigma),
        "labels": labels,
        "train": train,
    }


def iris() -> dict[str, np.ndarray] | None:
    """Returns the projections of all 150 flowers, or None without scikit-learn, which has them."""
    try:
        from sklearn.datasets import load_iris
    except ImportError:
        return None
    points, labels = load_iris(return_X_y=True)
    train = np.ones(len(labels), bool)
    projected = projections(points / points.std(0, ddof=1), labels, train, _IRIS_SIGMA)
    return {"projected": projected, "labels": labels, "train": train}


def draw(kept: Mapping[str, np.ndarray]) -> dict[str, Figure]:
    """Returns the figures of the bases and of the projections."""
    bases, axes = plots.panels(2, _BASES + 1, size=(1.2, 1.7))
    for panel in axes.flat:
        panel.set_axis_off()
    plots.draw_face(axes[0, 0], kept["mean face"])
    axes[0, 0].set_title("Mean", fontsize="small")
    for row, name in zip(axes, ("Eigenface", "Fisherface"), strict=True):
        for number, image in enumerate(kept[name], 1):
            plots.draw_face(row[number], image)
            row[number].set_title(f"{name} {number}", fontsize="small")
    sets = {"People (hollow: test images)": kept, "Iris": iris()}
    shown = {name: arrays for name, arrays in sets.items() if arrays}
    scatter, axes = plots.panels(len(shown), len(METHODS), size=(2.6, 2.6))
    for row, (name, arrays) in zip(axes, shown.items(), strict=True):
        colours = [f"C{label}" for label in arrays["labels"]]
        fills = np.where(arrays["train"], colours, "none")
        row[0].set_ylabel(name)
        for panel, method, points in zip(row, METHODS, arrays["projected"], strict=True):
            panel.scatter(*points.T, s=16, facecolors=fills, edgecolors=colours, linewidths=0.8)
            panel.set(title=method, xticks=[], yticks=[])
    return {"eigenfaces": bases, "projections": scatter}
