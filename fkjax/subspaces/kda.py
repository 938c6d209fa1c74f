"""Regularised kernel discriminant analysis, exact or on landmarks."""

import functools

import jax
import jax.numpy as jnp
from jax.scipy.linalg import cho_solve, solve_triangular
from jaxtyping import Array, ArrayLike, Real

from fkjax.numerics import as_float, divide, matmul
from fkjax.parallel import class_sums
from fkjax.shapes import Labels, Scalar
from fkjax.subspaces.subspace import Subspace, centre_rows, mean_row

# Of the kernel's mean diagonal. It lets duplicate landmarks factorise in float32, at the price of
# shrinking the directions in which they differ by less than this.
_JITTER = 1e-3
# Of the total scatter: the least that the ridge is scaled by, since one row a class leaves no
# within-class scatter. A larger floor would override the ridge for tight classes as well.
_FLOOR = 1e-2
# Of the class means' mean squared length. It lets two classes with one mean factorise, at the price
# of scores a little under one for classes that are nearly alike.
_OVERLAP = 1e-4


def _factor(matrix: Array, ridge: ArrayLike) -> Array:
    identity = jnp.eye(len(matrix), dtype=matrix.dtype)
    return jnp.linalg.cholesky(matrix + jnp.where(jnp.asarray(ridge) > 0, ridge, 1) * identity)


def _class_means(rows: Array, labels: Array, classes: int) -> tuple[Array, Array]:
    """Returns the means, and which classes have a row."""
    sizes = class_sums(jnp.ones(len(labels), rows.dtype), labels, classes)
    return divide(class_sums(rows, labels, classes), sizes[:, None]), sizes > 0


@functools.partial(jax.jit, static_argnames="classes")
def kda(
    kernel: Real[ArrayLike, "images landmarks"],
    labels: Labels,
    *,
    classes: int,
    ridge: Scalar = 0.1,
    clean: Scalar | None = None,
) -> Subspace:
    """Returns a coordinate for each class, which is 1 at its mean and 0 at the mean of all classes.

    With S the within-class scatter in feature space plus a ridge, and M the centred class means,
    an image x has the coordinates (M' S^-1 M)^+ M' S^-1 x C / (C - 1). They span Fisher's
    discriminant subspace, and set the class means equally far apart. One Cholesky factor gives
    S^-1, so float32 is enough. Costs O(images landmarks^2 + classes^3).

    Args:
        kernel: the landmarks are the first rows. With all of them it is
            exact; with fewer, feature space is their span (Nystrom).
        labels: -1 marks a row and its landmark to ignore.
        classes: the number of classes.
        ridge: a share of the mean squared distance from a row to its class's mean.
        clean: only so many first rows define the class means. All of them define S.
    """
    kernel, labels = as_float(kernel), jnp.asarray(labels)
    if kernel.ndim != 2 or labels.shape != kernel.shape[:1] or len(kernel) < kernel.shape[1]:
        raise ValueError(
            f"kernel must be [rows, landmarks] with the landmarks first, and labels [rows]; got "
            f"{kernel.shape} and {labels.shape}."
        )
    real, used = (labels >= 0)[:, None], labels[: kernel.shape[1]] >= 0
    kernel = jnp.where(real & used[None, :], kernel, 0)

    # Coordinates in an orthonormal basis of the landmarks' span.
    basis = _factor(kernel[: len(used)], _JITTER * divide(jnp.trace(kernel), used.sum()))
    origin = mean_row(kernel, labels >= 0)
    points = solve_triangular(basis, (kernel - origin[None, :]).T, lower=True).T
    first = jnp.arange(len(labels)) < (len(labels) if clean is None else clean)

    spread = jnp.where(real, points - _class_means(points, labels, classes)[0][labels], 0)
    scatter = matmul(spread.T, spread)
    scale = jnp.maximum(jnp.trace(scatter), _FLOOR * jnp.sum(points**2, where=real))
    means, present = _class_means(points, jnp.where(first, labels, -1), classes)
    centre, means = mean_row(means, present), centre_rows(means, present)
    count = present.sum(dtype=kernel.dtype)
    within = _factor(scatter, ridge * divide(scale, real.sum()))
    directions = cho_solve((within, True), means.T)
    between = matmul(means, directions)
    # Centred means sum to zero. Filling that direction turns the pseudo-inverse into a solve.
    size = divide(jnp.trace(between), count)
    between += jnp.where(present[:, None] & present[None, :], divide(size, count), 0)
    directions = cho_solve((_factor(between, _OVERLAP * size), True), directions.T).T
    directions *= divide(count, count - 1)
    coefficients = solve_triangular(basis, directions, lower=True, trans="T")
    return Subspace(coefficients, -matmul(origin, coefficients) - matmul(centre, directions))
