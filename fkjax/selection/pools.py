"""Coarse-to-fine pools (section 4.4.2): one level's windows say where the next level searches."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Int

from fkjax.kernels.regions import Size, sliding_regions, window_sums
from fkjax.shapes import Scalar


@functools.partial(jax.jit, static_argnames=("size", "window", "stride"))
def covered_area(
    subset: Int[ArrayLike, "chosen"], *, size: Size, window: Size, stride: int = 1
) -> Bool[Array, "height width"]:
    """Returns the cells in any window of `subset`, which -1 pads."""
    subset = jnp.asarray(subset)
    corners = jnp.asarray(sliding_regions(size, window, stride))[subset]
    offsets = jnp.indices(size, corners.dtype)[None] - corners[:, :, None, None]
    inside = (offsets >= 0) & (offsets < np.array(window, np.int32)[None, :, None, None])
    return jnp.any(inside.all(1) & (subset >= 0)[:, None, None], axis=0)


@functools.partial(jax.jit, static_argnames=("size", "window", "stride"))
def next_pool(
    covered: Bool[ArrayLike, "height width"],
    *,
    size: Size,
    window: Size,
    stride: int = 1,
    overlap: Scalar = 0.75,
) -> Bool[Array, "windows"]:
    """Returns the windows of a map of `size` with `overlap` of their area `covered`.

    `covered` may have any resolution. If no window qualifies, the best covered ones do.
    """
    covered = jnp.asarray(covered)
    rows, columns = (np.arange(size[i]) * covered.shape[i] // size[i] for i in (0, 1))
    cells = window_sums(covered[rows][:, columns], window=window, stride=stride).ravel()
    return cells >= jnp.minimum(overlap * (window[0] * window[1]) - 1e-3, cells.max())
