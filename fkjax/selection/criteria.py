"""Criteria that say how well a kernel separates the classes. Higher is better."""

import dataclasses
import functools
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from fkjax.kernels.regions import Size, as_maps, grid_shape
from fkjax.kernels.statistics import class_means, scan_kernels, window_statistics
from fkjax.numerics import as_float, divide, matmul, norm
from fkjax.parallel import one_at_a_time
from fkjax.savable import savable
from fkjax.subspaces.gda import gda
from fkjax.subspaces.subspace import (
    centre_rows,
    project,
    unit_membership,
    within_scatter,
    without_padding,
)


class Criterion(Protocol):
    """A hashable object with two pure methods. `labels` [images] marks padding with -1."""

    def summarise(self, kernel: jax.Array, labels: jax.Array, classes: int) -> jax.Array:
        """Returns what `score` needs of a kernel [images, images]. Must be linear in the kernel.

        The kernel itself will do; a smaller summary makes the search faster.
        """

    def score(self, summary: jax.Array, labels: jax.Array, classes: int) -> jax.Array:
        """Returns one number for the sum of some windows' summaries."""


@savable
@dataclasses.dataclass(frozen=True)
class KernelCriterion:
    """Eq. 5.1: the mean over classes of the mean kernel within the class over that to the rest."""

    def summarise(self, kernel: jax.Array, labels: jax.Array, classes: int) -> jax.Array:
        """Returns both means, [2, classes]. The first includes the diagonal (eq. 5.2)."""
        kernel, _ = without_padding(kernel, labels)
        within = jnp.where(labels[:, None] == labels[None, :], kernel, 0)
        return class_means(within.sum(1), (kernel - within).sum(1), labels, classes)

    def score(self, summary: jax.Array, labels: jax.Array, classes: int) -> jax.Array:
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

    def summarise(self, kernel: jax.Array, labels: jax.Array, classes: int) -> jax.Array:
        """Returns the kernel itself."""
        return without_padding(kernel, labels)[0]

    def score(self, summary: jax.Array, labels: jax.Array, classes: int) -> jax.Array:
        """Costs a GDA: O(images^3)."""
        return _projection_score(summary, self.ridge * jnp.trace(summary), labels, classes)


def _scatter_ratio(
    kernel: jax.Array, ridge: jax.Array, labels: jax.Array, classes: int
) -> jax.Array:
    points = centre_rows(project(gda(kernel, labels, classes=classes), kernel), labels >= 0)
    members = unit_membership(labels, classes, kernel.dtype)
    means = matmul(points.T, members)
    within = within_scatter(points, members) + ridge * jnp.eye(len(means), dtype=kernel.dtype)
    return jnp.sum(means * jnp.linalg.solve(within, means))


# Batched LAPACK calls are slow, and have been unsafe, on the CPU. `one_at_a_time` avoids them but
# has no reverse mode, so the gradient is taken inside it.
@functools.partial(jax.custom_jvp, nondiff_argnums=(3,))
def _projection_score(
    kernel: jax.Array, ridge: jax.Array, labels: jax.Array, classes: int
) -> jax.Array:
    return one_at_a_time(functools.partial(_scatter_ratio, classes=classes))(kernel, ridge, labels)


@_projection_score.defjvp
def _projection_jvp(classes: int, primals: tuple, tangents: tuple) -> tuple[jax.Array, jax.Array]:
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

    def summarise(self, kernel: jax.Array, labels: jax.Array, classes: int) -> jax.Array:
        """Returns the centred kernel, flattened, with zeros on its diagonal."""
        kernel, real = without_padding(kernel, labels)
        centred = centre_rows(centre_rows(kernel, real).T, real).T
        return jnp.where(jnp.eye(len(kernel), dtype=bool), 0, centred).ravel()

    def target(self, labels: jax.Array, classes: int) -> jax.Array:
        """Returns the summary of the same-class matrix, with unit length."""
        target = self.summarise(as_float(labels[:, None] == labels[None, :]), labels, classes)
        return divide(target, norm(target))

    def score(self, summary: jax.Array, labels: jax.Array, classes: int) -> jax.Array:
        """Costs O(images^2)."""
        return divide(jnp.sum(summary * self.target(labels, classes)), norm(summary))


@functools.partial(jax.jit, static_argnames=("criterion", "classes", "window", "stride", "scored"))
def window_summaries(
    maps: ArrayLike,
    labels: ArrayLike,
    gammas: ArrayLike,
    *,
    criterion: Criterion,
    classes: int,
    window: Size,
    stride: int = 1,
    scored: bool = False,
) -> jax.Array:
    """Returns the criterion's summary of each window's kernel exp(-gamma d2): [windows, ...].

    `gammas` is one number or [rows, columns]. With `scored`, each summary gives way to its score
    at once, so only one row of windows is held.
    """
    maps, labels = as_maps(maps), jnp.asarray(labels)
    gammas = jnp.asarray(gammas, maps.dtype)

    def finish(summary: jax.Array) -> jax.Array:
        return criterion.score(summary, labels, classes) if scored else summary

    if type(criterion) is KernelCriterion:
        summaries = window_statistics(
            maps, labels, gammas, classes=classes, window=window, stride=stride
        )
        results = jax.vmap(jax.vmap(finish))(summaries)
    else:
        gammas = jnp.broadcast_to(gammas, grid_shape(maps.shape[1:], window, stride))
        visit = jax.vmap(lambda kernel: finish(criterion.summarise(kernel, labels, classes)))
        cells = jnp.moveaxis(maps, 0, -1)
        results = scan_kernels(visit, cells, cells, gammas, window, stride)
    return results.reshape(-1, *results.shape[2:])


@functools.partial(jax.jit, static_argnames=("criterion", "classes", "window", "stride"))
def _criterion_map(
    maps: jax.Array, labels: jax.Array, sigma: jax.Array, **options: Any
) -> jax.Array:
    maps = as_maps(maps)
    gamma = jnp.minimum(0.5 / as_float(sigma) ** 2, jnp.finfo(maps.dtype).max)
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
) -> jax.Array:
    """Returns the criterion of each window's kernel exp(-d2 / (2 sigma^2)): [rows, columns].

    Works under `jit`, `vmap` and `grad`.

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
