"""Regularised kernel discriminant analysis, exact or on landmarks."""

import functools

import jax
import jax.numpy as jnp
from jax.scipy.linalg import cho_solve, solve_triangular
from jax.typing import ArrayLike

from fkjax.numerics import as_float, divide, matmul
from fkjax.subspaces.subspace import Subspace, centre_rows, mean_row

_JITTER = 1e-3  # Of the mean diagonal: lets duplicate landmarks factorise in float32.
_FLOOR = 1e-2  # Of the total scatter: the ridge's scale where each class has one row.


def _factor(matrix: jax.Array, ridge: jax.Array) -> jax.Array:
    identity = jnp.eye(len(matrix), dtype=matrix.dtype)
    return jnp.linalg.cholesky(matrix + jnp.where(ridge > 0, ridge, 1) * identity)


def class_means(rows: jax.Array, labels: jax.Array, weights: jax.Array, classes: int) -> jax.Array:
    """Returns the weighted mean [classes, D] of `rows` [N, D]; zeros for a class without weight."""
    sums = jax.ops.segment_sum(rows * weights[:, None], labels, classes)
    return divide(sums, jax.ops.segment_sum(weights, labels, classes)[:, None])


@functools.partial(jax.jit, static_argnames="classes")
def kda(
    kernel: ArrayLike,
    labels: ArrayLike,
    *,
    classes: int,
    ridge: ArrayLike = 0.3,
    power: ArrayLike = 1.0,
    clean: ArrayLike | None = None,
) -> Subspace:
    """Returns the span of the class means after whitening by the within-class scatter.

    With S that scatter in feature space plus a ridge, M the centred class means and
    G = M' S^-1 M, an image x has the coordinates G^-power M' S^-1 x, up to a rotation. One
    Cholesky factor gives S^-1, so float32 is enough. Costs O(rows landmarks^2 + classes^3).

    Args:
        kernel: [rows, landmarks], where the landmarks are the first rows. With all of them it is
            exact; with fewer, feature space is their span (Nystrom).
        labels: [rows] in 0..classes-1, or -1 for a row to ignore.
        classes: the number of classes, and of dimensions. At least one of those is zero.
        ridge: a share of the mean squared distance from a row to its class's mean.
        power: 0.5 is classical LDA; 1 also sets the class means equally far apart.
        clean: so many first rows define the class means. The rest only widen S, and weigh no more
            than the clean ones together.
    """
    kernel, labels = as_float(kernel), jnp.asarray(labels)
    if kernel.ndim != 2 or labels.shape != kernel.shape[:1] or len(kernel) < kernel.shape[1]:
        raise ValueError(
            f"kernel must be [rows, landmarks] with the landmarks first, and labels [rows]; got "
            f"{kernel.shape} and {labels.shape}."
        )
    count, size = kernel.shape
    real, clean = labels >= 0, count if clean is None else clean
    first = (real & (jnp.arange(count) < clean)).astype(kernel.dtype)
    weights = jnp.where(first > 0, 1, real * jnp.minimum(1, clean / jnp.maximum(count - clean, 1)))
    weights = weights.astype(kernel.dtype)
    present = jax.ops.segment_sum(first, labels, classes) > 0

    # Coordinates in an orthonormal basis of the landmarks' span. They do not depend on the labels.
    basis = _factor(kernel[:size], _JITTER * jnp.diagonal(kernel).mean())
    origin = kernel.mean(0, keepdims=True)
    points = solve_triangular(basis, (kernel - origin).T, lower=True).T

    spread = (points - class_means(points, labels, weights, classes)[labels]) * weights[
        :, None
    ] ** 0.5
    scatter = matmul(spread.T, spread)
    scale = jnp.maximum(jnp.trace(scatter), _FLOOR * jnp.sum(points**2 * weights[:, None]))
    means = class_means(points, labels, first, classes)
    centre, means = mean_row(means, present), centre_rows(means, present)
    directions = cho_solve((_factor(scatter, ridge * divide(scale, weights.sum())), True), means.T)
    values, vectors = jnp.linalg.eigh(matmul(means, directions))
    kept = (values > 1e-5 * values[-1]) & (jnp.arange(classes) > classes - present.sum())
    scales = jnp.where(kept, jnp.where(kept, values, 1) ** -power, 0)
    directions = matmul(directions, vectors * scales[None, :])
    coefficients = solve_triangular(basis, directions, lower=True, trans="T")
    return Subspace(coefficients, -matmul(origin[0], coefficients) - matmul(centre, directions))
