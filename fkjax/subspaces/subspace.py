"""What every subspace is, and the pieces that they share.

A subspace is fitted to a kernel matrix and labels. The label -1 marks a padding row, which changes
nothing. Output shapes are fixed: dimensions that the data cannot fill are zero columns. To fit many
subspaces on the CPU use `jax.lax.map`, since batched LAPACK calls are slow there.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Real

from fkjax.eigen import leading_eigenpairs, scale
from fkjax.numerics import as_float, divide, matmul
from fkjax.shapes import Kernel, Labels, Scalar


class Subspace(NamedTuple):
    """An affine map of uncentred kernel rows. Centring with the training means is folded in."""

    coefficients: Float[Array, "inputs dims"]
    offset: Float[Array, "dims"]


@jax.jit
def project(
    subspace: Subspace, rows: Real[ArrayLike, "images inputs"]
) -> Float[Array, "images dims"]:
    """Maps kernel rows against the training images to coordinates."""
    return matmul(as_float(rows), subspace.coefficients) + subspace.offset[None, :]


@jax.jit
def basis_vectors(
    subspace: Subspace, vectors: Real[ArrayLike, "inputs pixels"]
) -> Float[Array, "dims pixels"]:
    """Returns the directions of a subspace of the linear kernel of `vectors`.

    Reshaped to images they are the eigenfaces, Fisherfaces or ICA filters.
    """
    return matmul(subspace.coefficients.T, as_float(vectors))


def membership(labels: Labels, classes: int) -> Float[Array, "images classes"]:
    """Returns the one-hot matrix, with zero rows for padding."""
    return jax.nn.one_hot(jnp.asarray(labels), classes, dtype=jnp.float32)


def without_padding(
    kernel: Kernel, labels: Labels
) -> tuple[Float[Array, "images images"], Bool[Array, "images"]]:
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


def mean_row(
    values: Float[Array, "images dims"], real: Bool[Array, "images"]
) -> Float[Array, "dims"]:
    """Returns the mean of the real rows."""
    return divide(jnp.where(real[:, None], values, 0).sum(0), real.sum())


def centre_rows(
    values: Float[Array, "images dims"], real: Bool[Array, "images"]
) -> Float[Array, "images dims"]:
    """Subtracts the mean of the real rows from them, and zeroes the others."""
    return jnp.where(real[:, None], values - mean_row(values, real)[None, :], 0)


def from_centred(
    coefficients: Float[Array, "images dims"],
    kernel: Float[Array, "images images"],
    real: Bool[Array, "images"],
) -> Subspace:
    """Turns coefficients for centred kernel rows into a `Subspace`."""
    coefficients = centre_rows(coefficients, real)
    return Subspace(coefficients, -matmul(mean_row(kernel, real), coefficients))


def spectrum(
    kernel: Float[Array, "images images"],
    real: Bool[Array, "images"],
    cutoff: Scalar = 0.0,
    count: int | None = None,
) -> tuple[Float[Array, "dims dims"], Float[Array, "images dims"]]:
    """Returns the `leading_eigenpairs` of the centred kernel.

    Those under `cutoff` times the largest, or lost in rounding, are zero. With `count`, only so
    many are returned. Costs O(images^3), or O(images^2 count) for a few of many.
    """
    values, vectors = leading_eigenpairs(centre_rows(centre_rows(kernel, real).T, real), count)
    # Centring cancels digits, so the rounding error follows the trace before centring.
    rounding = 4 * jnp.finfo(kernel.dtype).eps * jnp.abs(jnp.diagonal(kernel)).sum()
    kept = jnp.diagonal(values)[None, :] > jnp.maximum(values[0, 0] * cutoff, rounding)
    return jnp.where(kept, values, 0), jnp.where(kept, vectors, 0)


def unit_membership(
    labels: Labels, classes: int, dtype: jnp.dtype
) -> Float[Array, "images classes"]:
    """Returns M with unit columns: M M' replaces each row by its class mean."""
    members = membership(labels, classes).astype(dtype)
    return divide(members, jnp.sqrt(members.sum(0, keepdims=True)))


def within_scatter(
    points: Float[Array, "images dims"], members: Float[Array, "images classes"]
) -> Float[Array, "dims dims"]:
    """Returns the within-class scatter of `points`, given `unit_membership`."""
    residuals = points - matmul(members, matmul(members.T, points))
    return matmul(residuals.T, residuals)


def between_directions(
    points: Float[Array, "images dims"], members: Float[Array, "images classes"]
) -> tuple[Float[Array, "directions"], Float[Array, "dims directions"]]:
    """Returns classes - 1 eigenvalues and unit eigenvectors of the between-class scatter.

    `points` are centred and `members` is their `unit_membership`. The scatter's rank
    is under `classes`, so only a [classes, classes] matrix is decomposed.
    """
    means = matmul(points.T, members)
    values, vectors = leading_eigenpairs(matmul(means.T, means), max(members.shape[1] - 1, 1))
    kept = jnp.arange(len(values)) < jnp.any(members > 0, axis=0).sum() - 1
    kept &= jnp.diagonal(values) > 16 * jnp.finfo(values.dtype).eps * values[0, 0]
    values = jnp.where(kept[None, :], values, 0)
    return jnp.diagonal(values), scale(matmul(means, vectors), values, -0.5)
