"""Kernels between two sets of vectors. Each costs one matrix product.

Without y, the kernel is that of x with itself, and costs little more than half as much.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Real

from fkjax.numerics import as_float, divide, matmul
from fkjax.shapes import Scalar

_SMALL = 512  # Under so many rows, halving a symmetric product gains nothing.

Rows = Real[ArrayLike, "images dims"]
Others = Real[ArrayLike, "others dims"]
Pairs = Float[Array, "images others"]


@jax.jit
def linear_kernel(x: Rows, y: Others | None = None) -> Pairs:
    """Returns x . y for each pair of rows."""
    same = y is None
    x, y = as_float(x), as_float(x if y is None else y)
    if x.ndim != 2 or y.ndim != 2 or x.shape[1] != y.shape[1]:
        raise ValueError(
            f"x and y must be [N, D] and [M, D], got {x.shape} and {y.shape}. "
            "Flatten each image to one row."
        )
    return _gram(x) if same else matmul(x, y.T)


def _gram(x: Array) -> Array:
    if len(x) < _SMALL:
        return matmul(x, x.T)
    top, bottom = x[: len(x) // 2], x[len(x) // 2 :]
    corner = matmul(top, bottom.T)
    return jnp.block([[_gram(top), corner], [corner.T, _gram(bottom)]])


@jax.jit
def squared_distances(x: Rows, y: Others | None = None) -> Pairs:
    """Returns |x - y|^2 for each pair of rows."""
    same = y is None
    x, y = as_float(x), as_float(x if y is None else y)
    jax.eval_shape(linear_kernel, x, y)  # Refuses bad shapes before they can broadcast.
    # Far from the origin, |x|^2 + |y|^2 - 2 x.y would cancel away most of its digits.
    centre = y.mean(0, keepdims=True)
    x, y = x - centre, y - centre
    lengths = jnp.sum(x * x, 1)[:, None] + jnp.sum(y * y, 1)[None, :]
    products = 2 * linear_kernel(x, None if same else y)
    # With `maximum`, XLA's CPU backend fuses the whole function and runs many times slower.
    return jnp.where(lengths < products, 0, lengths - products)


@jax.jit
def gaussian_kernel(
    x: Rows, y: Others | None = None, *, sigma: Scalar, correction: Scalar = 1.0
) -> Pairs:
    """Returns exp(-correction |x - y|^2 / (2 sigma^2)).

    `correction` makes up for resolution (eq. 4.5). A `sigma` of zero, which is what identical
    training images suggest, gives ones.
    """
    distances = squared_distances(x, y)
    return jnp.exp(-divide(correction, 2 * jnp.asarray(sigma, distances.dtype) ** 2) * distances)


@jax.jit
def polynomial_kernel(
    x: Rows,
    y: Others | None = None,
    *,
    degree: int = 2,
    offset: Scalar = 1.0,
    scale: Scalar = 1.0,
) -> Pairs:
    """Returns (scale x . y + offset)^degree."""
    return (linear_kernel(x, y) * scale + offset) ** degree
