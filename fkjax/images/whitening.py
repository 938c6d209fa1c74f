"""Fewer and less correlated channels for a map."""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Real

from fkjax.eigen import leading_eigenpairs, scale
from fkjax.numerics import as_float, divide, matmul, norm
from fkjax.shapes import Maps

# Of the largest variance, added to each, so no axis is raised more than about ten times. Less
# whitens more fully, and raises axes that hold only noise.
_NOISE = 0.01
# Of a typical cell's length. Less makes cells more equal, but blows up those that hardly differ
# from the mean. More lets a few unusual cells rule a distance.
_FLOOR = 0.1


@functools.partial(jax.jit, static_argnames="channels")
def learn_whitening(
    maps: Maps, *, channels: int
) -> tuple[Float[Array, "height width channels"], Float[Array, "channels dims"]]:
    """Returns the mean map, and a basis of at most `channels` axes that is shared by all cells.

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
def whiten(
    maps: Maps,
    mean: Real[ArrayLike, "height width channels"],
    basis: Real[ArrayLike, "channels dims"],
) -> Float[Array, "images height width dims"]:
    """Projects each cell's difference from the mean, and bounds its length.

    The bound keeps a covered or shadowed cell from outweighing its neighbours.
    """
    cells = matmul(as_float(maps) - as_float(mean)[None], as_float(basis))
    return cells / (norm(cells, axis=3, keepdims=True) + _FLOOR)
