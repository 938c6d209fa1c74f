"""Criteria that say how well a kernel separates the classes. Higher is better."""

import dataclasses
import functools
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Real

from fkjax import forking
from fkjax.kernels.regions import Size, as_maps, grid_shape
from fkjax.kernels.statistics import class_means, scan_kernels, window_statistics
from fkjax.numerics import as_float, divide, matmul, norm
from fkjax.parallel import one_at_a_time
from fkjax.savable import savable
from fkjax.shapes import Labels
from fkjax.subspaces.gda import gda
from fkjax.subspaces.subspace import (
    centre_rows,
    project,
    unit_membership,
    within_scatter,
    without_padding,
)


class Criterion(Protocol):
    """A hashable object with two pure methods. `labels` marks padding with -1."""

    def summarise(self, kernel: Array, labels: Array, classes: int) -> Array:
        """Returns what `score` needs of a kernel. Must be linear in the kernel.

        The kernel itself will do; a smaller summary makes the search faster.

        This method may have an attribute `of_windows`, a function like `window_statistics` that
        gives every window's summary without making its kernel. It belongs to the method, so a
        subclass that overrides `summarise` leaves it behind.
        """

    def score(self, summary: Array, labels: Array, classes: int) -> Float[Array, ""]:
        """Returns one number for the sum of some windows' summaries."""


@savable
@dataclasses.dataclass(frozen=True)
class KernelCriterion:
    """Eq. 5.1: the mean over classes of the mean kernel within the class over that to the rest."""

    def summarise(self, kernel: Array, labels: Array, classes: int) -> Float[Array, "2 classes"]:
        """Returns both means. The first includes the diagonal (eq. 5.2)."""
        kernel, _ = without_padding(kernel, labels)
        within = jnp.where(labels[:, None] == labels[None, :], kernel, 0)
        return class_means(within.sum(1), (kernel - within).sum(1), labels, classes)

    summarise.of_windows = window_statistics  # type: ignore[attr-defined]

    def score(self, summary: Array, labels: Array, classes: int) -> Float[Array, ""]:
        """Costs O(classes)."""
        present = summary[0] > 0
        return divide(jnp.sum(summary[0] / jnp.where(present, summary[1], 1)), present.sum())


@savable
@dataclasses.dataclass(frozen=True)
class ProjectionCriterion:
    """Eq. 3.32: trace(SW^-1 SB) of the GDA projections.

    `ridge` times the kernel's mean diagonal is added to SW (eq. 3.35).
    """

    ridge: float = 1e-4

    def summarise(self, kernel: Array, labels: Array, classes: int) -> Array:
        """Returns the kernel itself."""
        return without_padding(kernel, labels)[0]

    def score(self, summary: Array, labels: Array, classes: int) -> Float[Array, ""]:
        """Costs a GDA: O(images^3)."""
        return _projection_score(summary, self.ridge * jnp.trace(summary), labels, classes)


def _scatter_ratio(kernel: Array, ridge: Array, labels: Array, classes: int) -> Array:
    points = centre_rows(project(gda(kernel, labels, classes=classes), kernel), labels >= 0)
    members = unit_membership(labels, classes, kernel.dtype)
    means = matmul(points.T, members)
    within = within_scatter(points, members) + ridge * jnp.eye(len(means), dtype=kernel.dtype)
    return jnp.sum(means * jnp.linalg.solve(within, means))


# Batched LAPACK calls are slow, and have been unsafe, on the CPU. `one_at_a_time` avoids them but
# has no reverse mode, so the gradient is taken inside it.
@functools.partial(jax.custom_jvp, nondiff_argnums=(3,))
def _projection_score(kernel: Array, ridge: Array, labels: Array, classes: int) -> Array:
    return one_at_a_time(functools.partial(_scatter_ratio, classes=classes))(kernel, ridge, labels)


@_projection_score.defjvp
def _projection_jvp(classes: int, primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    both = jax.value_and_grad(functools.partial(_scatter_ratio, classes=classes), (0, 1))
    score, (by_kernel, by_ridge) = one_at_a_time(both)(*primals)
    return score, jnp.sum(by_kernel * tangents[0]) + by_ridge * tangents[1]


@savable
@dataclasses.dataclass(frozen=True)
class CentredAlignment:
    """The cosine between the centred kernel and the centred same-class matrix (Cortes et al.).

    Both diagonals are left out, so noise, which only makes an image unlike all others, earns
    nothing. Unlike the kernel criterion, it falls when a near copy of a chosen window is added.
    """

    def summarise(self, kernel: Array, labels: Array, classes: int) -> Array:
        """Returns the centred kernel, flattened, with zeros on its diagonal."""
        kernel, real = without_padding(kernel, labels)
        centred = centre_rows(centre_rows(kernel, real).T, real).T
        return jnp.where(jnp.eye(len(kernel), dtype=bool), 0, centred).ravel()

    def target(self, labels: Array, classes: int) -> Array:
        """Returns the summary of the same-class matrix, with unit length."""
        target = self.summarise(as_float(labels[:, None] == labels[None, :]), labels, classes)
        return divide(target, norm(target))

    def score(self, summary: Array, labels: Array, classes: int) -> Float[Array, ""]:
        """Costs O(images^2)."""
        target = self.target(labels, classes).astype(summary.dtype)
        return divide(jnp.sum(summary * target), norm(summary))


@functools.partial(jax.jit, static_argnames=("criterion", "classes", "window", "stride", "scored"))
def window_summaries(
    maps: Real[ArrayLike, "images height width *channels"],
    labels: Labels,
    gammas: Real[ArrayLike, "..."],
    *,
    criterion: Criterion,
    classes: int,
    window: Size,
    stride: int = 1,
    scored: bool = False,
) -> Float[Array, "windows ..."]:
    """Returns the criterion's summary of each window's kernel exp(-gamma d2).

    `gammas` is one number or [rows, columns]. With `scored`, each summary gives way to its score
    at once, so only one row of windows is held.
    """
    maps, labels = as_maps(maps), jnp.asarray(labels)
    gammas = jnp.asarray(gammas, maps.dtype)

    def finish(summary: Array) -> Array:
        return criterion.score(summary, labels, classes) if scored else summary

    if of_windows := getattr(criterion.summarise, "of_windows", None):
        summaries = of_windows(maps, labels, gammas, classes=classes, window=window, stride=stride)
        results = jax.vmap(jax.vmap(finish))(summaries)
    else:
        gammas = jnp.broadcast_to(gammas, grid_shape(maps.shape[1:], window, stride))
        visit = jax.vmap(lambda kernel: finish(criterion.summarise(kernel, labels, classes)))
        cells = jnp.moveaxis(maps, 0, -1)
        results = scan_kernels(visit, cells, cells, gammas, window, stride)
    return results.reshape(-1, *results.shape[2:])


@functools.partial(jax.jit, static_argnames=("criterion", "classes", "window", "stride"))
def _criterion_map(maps: Array, labels: Array, sigma: Array, **options: Any) -> Array:
    maps = as_maps(maps)
    gamma = jnp.minimum(0.5 / jnp.asarray(sigma, maps.dtype) ** 2, jnp.finfo(maps.dtype).max)
    scores = window_summaries(maps, labels, gamma, scored=True, **options)
    return scores.reshape(grid_shape(maps.shape[1:], options["window"], options["stride"]))


def _checked_images(images: ArrayLike) -> np.ndarray:
    images = np.asarray(images)
    if not np.can_cast(images.dtype, np.float64) or not np.isfinite(images).all():
        raise ValueError(
            f"images must hold real numbers, none NaN or infinite; got {images.dtype}."
        )
    if np.can_cast(images.dtype, np.float32):
        return images
    # Only differences matter, and float32 would round them away far from zero.
    return np.subtract(images, images[:1], dtype=np.float64)


def _numbered(labels: Any, classes: int | None) -> tuple[Any, int]:
    if isinstance(labels, jax.core.Tracer):
        if classes is None:
            classes = np.size(labels)
            labels = jnp.unique(labels, return_inverse=True, size=classes)[1]
    elif classes is None:
        names, labels = np.unique(labels, return_inverse=True)
        classes = len(names)
    elif (labels := np.asarray(labels)).dtype.kind not in "iu" or labels.max() >= classes:
        raise ValueError(
            f"with classes={classes}, labels must be integers from -1 to {classes - 1}."
        )
    if classes < 2:
        raise ValueError(f"labels must name at least two classes, got {classes}.")
    return labels, classes


def criterion_map(
    images: ArrayLike,
    labels: ArrayLike,
    window: Size,
    sigma: ArrayLike,
    *,
    criterion: Criterion | None = None,
    stride: int = 1,
    classes: int | None = None,
) -> Float[Array, "rows columns"]:
    """Returns the criterion of each window's kernel exp(-d2 / (2 sigma^2)).

    Works under `jit`, `vmap` and `grad`.

    >>> import fkjax
    >>> data = fkjax.load_sample()
    >>> fkjax.criterion_map(data.images[:30], data.labels[:30], (16, 16), 2e3, stride=8).shape
    (13, 10)

    Args:
        images: [N, H, W] or [N, H, W, channels], used as they are.
        labels: [N] strings or integers.
        window: rows and columns.
        sigma: the bandwidth.
        criterion: the kernel criterion if None.
        stride: the step between windows.
        classes: says that labels are already 0..classes-1, with -1 for padding. It saves work
            when the labels are traced.
    """
    forking.check()
    images = images if isinstance(images, jax.core.Tracer) else _checked_images(images)
    if np.shape(labels) != np.shape(images)[:1]:
        raise ValueError(
            f"labels must hold one label for each image, got shapes {np.shape(labels)} and "
            f"{np.shape(images)}."
        )
    if not isinstance(sigma, jax.core.Tracer):
        if np.ndim(sigma) or not np.asarray(sigma, float) > 0:
            raise ValueError(f"sigma must be one positive number, got {sigma}.")
        sigma = np.asarray(sigma, float)
    labels, classes = _numbered(labels, classes)
    return _criterion_map(
        images,
        labels,
        sigma,
        criterion=criterion or KernelCriterion(),
        classes=classes,
        window=tuple(np.ravel(window).tolist()),
        stride=stride,
    )
