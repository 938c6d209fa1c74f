"""A linear metric for faces of people whom it may never have seen.

With W the scatter of what should be ignored plus a ridge, and B the scatter of the class means, a
difference d has the squared length d' A d, where

    A = a W^-1 + (1 - a) (W + B / c)^-1.

After whitening by W, a direction in which the classes have the scatter v thus weighs
(c + a v) / (c + v). Few classes give a < 1, which moves those very classes apart. Many give a > 1,
which trusts the directions in which people are known to differ. In between, nothing jumps.

Both scatters are kept in full on their leading axes, and as one number for all other directions.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.linalg import cho_factor, cho_solve
from jaxtyping import Array, ArrayLike, Float, Real

from fkjax.numerics import as_float, divide, matmul
from fkjax.shapes import Scalar

_NEUTRAL = 300  # With so many classes, a = 1 and the metric only whitens.
_DIMENSIONS = 800  # c shares the classes' scatter among them, or among so many directions.


class Projection(NamedTuple):
    """Maps x to d + axes change' axes' d, where d = x - mean."""

    mean: Float[ArrayLike, " dims"]
    axes: Float[ArrayLike, "dims rank"]  # Orthonormal.
    change: Float[ArrayLike, "rank rank"]


class Scatter(NamedTuple):
    """The sum of some rows' outer products."""

    leading: Float[ArrayLike, "rank rank"]  # On the axes.
    trace: Scalar  # In all directions.


@jax.jit
def leading_axes(sketch: Real[ArrayLike, "rank dims"]) -> Float[Array, "dims rank"]:
    """Returns an orthonormal basis of the rows of a `sketch` of a scatter matrix.

    Faint fixed noise completes rows that span too little, so the basis has a derivative.
    """
    sketch = as_float(sketch).T
    noise = jax.random.rademacher(jax.random.key(0), sketch.shape, sketch.dtype)
    # A power of two has no slope. That of a tiny divisor would overflow.
    size = jnp.exp2(jnp.round(jnp.log2(jax.lax.stop_gradient(abs(sketch).max()))))
    return jnp.linalg.qr(divide(sketch, size) + 1e-5 * noise)[0]


def _inverse(matrix: Array) -> Array:
    return cho_solve(cho_factor(matrix), jnp.eye(len(matrix), dtype=matrix.dtype))


@jax.jit
def metric_change(
    within: Scatter, between: Scatter, ridge: Scalar, classes: Scalar, dims: Scalar
) -> Float[Array, "rank rank"]:
    """Returns `Projection.change` for vectors of `dims` numbers. Costs O(rank^3)."""
    w, b = as_float(within.leading), as_float(between.leading)
    ridge, classes, dims = (jnp.asarray(x, w.dtype) for x in (ridge, classes, dims))
    identity, others = jnp.eye(len(w), dtype=w.dtype), dims - len(w)
    # The floor keeps float32 factorising, and gives identical images the plain metric.
    ridge = jnp.maximum(ridge, 1e-5 * jnp.diagonal(w).max())
    ridge = jnp.where(ridge > 0, ridge, 1)
    w_rest, b_rest = (
        divide(jnp.maximum(own.trace - jnp.trace(own.leading), 0), others * ridge)
        for own in (within, between)
    )
    w, b, w_rest = w / ridge + identity, b / ridge, w_rest + 1
    whitening = _inverse(w)
    c = (jnp.sum(whitening * b) + others * b_rest / w_rest) * (1 / classes + 1 / _DIMENSIONS)
    a = classes / _NEUTRAL
    leading = a * whitening + (1 - a) * _inverse(w + divide(b, c))
    rest = a / w_rest + (1 - a) / (w_rest + divide(b_rest, c))
    return jnp.linalg.cholesky(leading / rest) - identity


@jax.jit
def transform(
    vectors: Real[ArrayLike, "images dims"], projection: Projection
) -> Float[Array, "images dims"]:
    """Returns vectors whose dot products are the metric's, up to one factor."""
    mean, axes, change = map(as_float, projection)
    centred = as_float(vectors) - mean[None, :]
    return centred + matmul(matmul(matmul(centred, axes), change), axes.T)
