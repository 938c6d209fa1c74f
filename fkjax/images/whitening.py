"""Fewer and less correlated channels for a map [images, height, width, channels]."""

import functools

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from fkjax.eigen import leading_eigenpairs, scale
from fkjax.numerics import as_float, divide, matmul, norm

_NOISE = 0.01  # Of the largest variance. Axes with less than this are not raised further.
_FLOOR = 0.1  # Of a typical cell's length.


@functools.partial(jax.jit, static_argnames="channels")
def learn_whitening(maps: ArrayLike, *, channels: int) -> tuple[jax.Array, jax.Array]:
    """Returns the mean map, and a basis [its channels, `channels` at most] shared by all cells.

    The basis holds the principal axes, whitened and scaled so that a typical cell has unit
    length. It needs no labels.
    """
    maps = as_float(maps)
    mean = maps[0] + (maps - maps[:1]).mean(0)  # Exact where all the maps agree.
    cells = (maps - mean[None]).reshape(-1, maps.shape[3])
    values, vectors = leading_eigenpairs(matmul(cells.T, cells))
    variances = divide(values, values[0, 0]) + _NOISE * jnp.eye(len(values), dtype=values.dtype)
    basis = scale(vectors, variances, -0.5)[:, ::-1][:, -channels:]
    return mean, divide(basis, norm(matmul(cells, basis), axis=1).mean())


@jax.jit
def whiten(maps: ArrayLike, mean: ArrayLike, basis: ArrayLike) -> jax.Array:
    """Projects each cell's difference from the mean, and bounds its length.

    The bound keeps a covered or shadowed cell from outweighing its neighbours.
    """
    cells = matmul(as_float(maps) - as_float(mean)[None], as_float(basis))
    return cells / (norm(cells, axis=3, keepdims=True) + _FLOOR)
