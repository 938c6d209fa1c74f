"""Small changes of pose, made on maps so that no descriptor is computed again."""

import jax
import jax.numpy as jnp
from jax.scipy.ndimage import map_coordinates
from jax.typing import ArrayLike

from fkjax.numerics import as_float


@jax.jit
def warp(maps: ArrayLike, changes: ArrayLike) -> jax.Array:
    """Moves each map of [images, height, width, channels] by its row of `changes` [images, 5].

    A row is: shift down and shift right, as shares of the height; log scale; rotation in radians;
    and yaw, which moves the middle column right by that share of the height and the sides not at
    all. Zeros change nothing. Reads are bilinear, and edges are repeated.
    """
    maps = as_float(maps)
    height, width = maps.shape[1:3]
    middle = (height - 1) / 2, (width - 1) / 2
    down, across = jnp.indices((height, width), maps.dtype)
    down, across = down - middle[0], across - middle[1]

    def of_image(cells: jax.Array, change: jax.Array) -> jax.Array:
        shift_down, shift_right, log_scale, angle, yaw = change
        cos, sin = jnp.exp(-log_scale) * jnp.cos(angle), jnp.exp(-log_scale) * jnp.sin(angle)
        bulge = yaw * (1 - (2 * across / width) ** 2)
        rows = middle[0] + cos * down - sin * across - height * shift_down
        columns = middle[1] + sin * down + cos * across - height * (shift_right + bulge)

        def read(channel: jax.Array) -> jax.Array:
            return map_coordinates(channel, [rows, columns], order=1, mode="nearest")

        return jax.vmap(read, in_axes=2, out_axes=2)(cells)

    return jax.vmap(of_image)(maps, as_float(changes))
