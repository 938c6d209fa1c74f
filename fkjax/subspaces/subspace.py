"""What every subspace is, and the pieces that they share.

A subspace is fitted to a kernel matrix [images, images] and integer `labels` [images] in
0..classes-1. The label -1 marks a padding row, which changes nothing. Output shapes are fixed:
dimensions that the data cannot fill are zero columns. To fit many subspaces on the CPU use
`jax.lax.map`, since batched LAPACK calls are slow there.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from fkjax.eigen import leading_eigenpairs, scale
from fkjax.numerics import as_float, divide, matmul


class Subspace(NamedTuple):
    """An affine map of uncentred kernel rows. Centring with the training means is folded in."""

    coefficients: jax.Array  # [inputs, dims]
    offset: jax.Array  # [dims]


@jax.jit
def project(subspace: Subspace, rows: ArrayLike) -> jax.Array:
    """Maps kernel rows against the training images, [N, inputs], to coordinates [N, dims]."""
    return matmul(as_float(rows), subspace.coefficients) + subspace.offset[None, :]


@jax.jit
def basis_vectors(subspace: Subspace, vectors: ArrayLike) -> jax.Array:
    """Returns the directions [dims, D] of a subspace of the linear kernel of `vectors` [inputs, D].

    Reshaped to images they are the eigenfaces, Fisherfaces or ICA filters.
    """
    return matmul(subspace.coefficients.T, as_float(vectors))


def membership(labels: ArrayLike, classes: int) -> jax.Array:
    """Returns the one-hot matrix [images, classes], with zero rows for padding."""
    return jax.nn.one_hot(jnp.asarray(labels), classes, dtype=jnp.float32)


def without_padding(kernel: ArrayLike, labels: ArrayLike) -> tuple[jax.Array, jax.Array]:
    """Returns the kernel with zeros in its padding rows and columns, and which rows are real."""
    kernel, labels = as_float(kernel), jnp.asarray(labels)
    if labels.ndim != 1 or kernel.shape != labels.shape * 2:
        raise ValueError(
            f"kernel must be [images, images] and labels [images], got {kernel.shape} and "
            f"{labels.shape}. Pass the kernel of the training images with themselves."
        )
    if not jnp.issubdtype(labels.dtype, jnp.integer):
        raise ValueError(
            f"labels must be integers, got {labels.dtype}. Number the classes from 0, and mark "
            "padding with -1."
        )
    real = labels >= 0
    return jnp.where(real[:, None] & real[None, :], kernel, 0), real


def mean_row(values: jax.Array, real: jax.Array) -> jax.Array:
    """Returns the mean [D] of the real rows of `values` [images, D]."""
    return jnp.where(real[:, None], values, 0).sum(0) / jnp.maximum(real.sum(), 1)


def centre_rows(values: jax.Array, real: jax.Array) -> jax.Array:
    """Subtracts the mean of the real rows from them, and zeroes the others."""
    return jnp.where(real[:, None], values - mean_row(values, real)[None, :], 0)


def from_centred(coefficients: jax.Array, kernel: jax.Array, real: jax.Array) -> Subspace:
    """Turns coefficients [images, dims] for centred kernel rows into a `Subspace`."""
    coefficients = centre_rows(coefficients, real)
    return Subspace(coefficients, -matmul(mean_row(kernel, real), coefficients))


def spectrum(
    kernel: jax.Array, real: jax.Array, cutoff: ArrayLike = 0.0, count: int | None = None
) -> tuple[jax.Array, jax.Array]:
    """Returns the `leading_eigenpairs` of the centred kernel.

    Those under `cutoff` times the largest, or lost in rounding, are zero. With `count`, only so
    many are returned. Costs O(images^3), or O(images^2 count) for a few of many.
    """
    values, vectors = leading_eigenpairs(centre_rows(centre_rows(kernel, real).T, real), count)
    # Centring cancels digits, so the rounding error follows the trace before centring.
    rounding = 4 * jnp.finfo(kernel.dtype).eps * jnp.abs(jnp.diagonal(kernel)).sum()
    kept = jnp.diagonal(values)[None, :] > jnp.maximum(values[0, 0] * cutoff, rounding)
    return jnp.where(kept, values, 0), jnp.where(kept, vectors, 0)


def unit_membership(labels: ArrayLike, classes: int, dtype: jnp.dtype) -> jax.Array:
    """Returns M [images, classes] with unit columns: M M' replaces each row by its class mean."""
    members = membership(labels, classes).astype(dtype)
    return divide(members, jnp.sqrt(members.sum(0, keepdims=True)))


def within_scatter(points: jax.Array, members: jax.Array) -> jax.Array:
    """Returns the within-class scatter [D, D] of `points` [images, D], given `unit_membership`."""
    residuals = points - matmul(members, matmul(members.T, points))
    return matmul(residuals.T, residuals)


def between_directions(points: jax.Array, members: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Returns the eigenvalues and unit eigenvectors [D, classes - 1] of the between-class scatter.

    `points` [images, D] are centred and `members` is their `unit_membership`. The scatter's rank
    is under `classes`, so only a [classes, classes] matrix is decomposed.
    """
    means = matmul(points.T, members)
    values, vectors = leading_eigenpairs(matmul(means.T, means), max(members.shape[1] - 1, 1))
    kept = jnp.arange(len(values)) < jnp.any(members > 0, axis=0).sum() - 1
    kept &= jnp.diagonal(values) > 16 * jnp.finfo(values.dtype).eps * values[0, 0]
    values = jnp.where(kept[None, :], values, 0)
    return jnp.diagonal(values), scale(matmul(means, vectors), values, -0.5)
