"""Regularised kernel discriminant analysis, exact or on landmarks."""

import functools

import jax
import jax.numpy as jnp
from jax.scipy.linalg import cho_solve, solve_triangular
from jax.typing import ArrayLike

from fkjax.numerics import as_float, divide, matmul
from fkjax.subspaces.subspace import Subspace, centre_rows, mean_row, membership

_JITTER = 1e-3  # Of the mean diagonal: lets duplicate landmarks factorise in float32.


def _factor(matrix: jax.Array, ridge: jax.Array) -> jax.Array:
    identity = jnp.eye(len(matrix), dtype=matrix.dtype)
    return jnp.linalg.cholesky(matrix + jnp.where(ridge > 0, ridge, 1) * identity)


@functools.partial(jax.jit, static_argnames="classes")
def kda(
    kernel: ArrayLike,
    labels: ArrayLike,
    *,
    classes: int,
    ridge: ArrayLike = 0.03,
    power: ArrayLike = 0.5,
) -> Subspace:
    kernel, labels = as_float(kernel), jnp.asarray(labels)
    real, size = labels >= 0, kernel.shape[1]
    members = membership(labels, classes).astype(kernel.dtype)
    averages = divide(members, members.sum(0, keepdims=True))
    present = members.sum(0) > 0

    def residuals(rows: jax.Array) -> jax.Array:
        return jnp.where(real[:, None], rows - matmul(averages.T, rows)[labels], 0)

    basis = kernel[:size]
    factor = _factor(basis, _JITTER * jnp.diagonal(basis).mean())
    points = solve_triangular(factor, centre_rows(kernel, real).T, lower=True).T
    spread = residuals(points)
    scatter = matmul(spread.T, spread)
    floor = 1e-2 * jnp.sum(points * points)
    within = _factor(scatter, ridge * jnp.maximum(jnp.trace(scatter), floor) / real.sum())
    means = centre_rows(matmul(averages.T, points), present)
    directions = cho_solve((within, True), means.T)
    values, vectors = jnp.linalg.eigh(matmul(means, directions))
    kept = values > 1e-5 * values[-1]
    directions = matmul(directions, vectors * jnp.where(kept, values**-power, 0)[None, :])
    coefficients = solve_triangular(factor, directions, lower=True, trans="T")
    centre = mean_row(matmul(averages.T, kernel), present)
    return Subspace(coefficients, -matmul(centre, coefficients))
