"""Statistics of the kernels of all sliding windows, without a matrix product for each."""

import functools
import math
from collections.abc import Callable
from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int, Real

from fkjax.kernels.functions import squared_distances
from fkjax.kernels.regions import Size, as_maps, band, grid_shape
from fkjax.numerics import divide, matmul
from fkjax.parallel import class_sums, map_devices, on_cpu
from fkjax.shapes import Labels

# Images in a tile. A row of windows holds [width, tile, tile] distances: larger tiles make fewer
# and larger products, which fill an accelerator but overflow a processor's cache.
_CPU_TILE, _ACCELERATOR_TILE = 96, 256
# Partial sums, and so the most devices that can share the work. Each costs a copy of the sums.
# Their number does not follow the devices', so that more devices change no rounding.
_LANES = 8


def _row_distances(
    x: Float[Array, "width channels images"], y: Float[Array, "width channels others"]
) -> Float[Array, "width images others"]:
    if x.shape[1] == 1:
        return (x[:, 0, :, None] - y[:, 0, None, :]) ** 2
    return jax.vmap(squared_distances)(x.mT, y.mT)


def scan_kernels(
    visit: Callable[[Array], Any],
    x: Float[Array, "height width channels images"],
    y: Float[Array, "height width channels others"],
    gammas: Float[Array, "rows columns"],
    window: Size,
    stride: int,
) -> Any:
    """Calls `visit` on the kernels [columns, images, others] of each row of windows.

    Returns the stacked results. Overlapping windows share their squared differences: a running sum
    goes down the rows, and a banded product goes across. Costs O(images others) for each cell and
    column.
    """
    chex.assert_shape(gammas, grid_shape(x.shape, window, stride))  # Reads past an edge are silent.
    across = band(x.shape[1], window[1], stride).astype(x.dtype)

    def distances(row: ArrayLike) -> Array:
        return _row_distances(x[row], y[row])

    def step(strips: Array, row: tuple[Array, Array]) -> tuple[Array, Any]:
        top, gamma = row
        sums = matmul(across * -gamma[:, None], strips.reshape(len(strips), -1))
        result = visit(jnp.exp(sums).reshape(-1, *strips.shape[1:]))
        for old in range(stride):
            strips = strips + distances(top + old + window[0]) - distances(top + old)
        return strips, result

    strips = jnp.zeros((x.shape[1], x.shape[3], y.shape[3]), x.dtype)
    strips = jax.lax.fori_loop(0, window[0], lambda row, sums: sums + distances(row), strips)
    return jax.lax.scan(step, strips, (jnp.arange(len(gammas)) * stride, gammas))[1]


def class_means(
    within: Float[Array, "*grid images"],
    between: Float[Array, "*grid images"],
    labels: Labels,
    classes: int,
) -> Float[Array, "*grid 2 classes"]:
    """Returns the mean kernel inside each class, and from it to all others.

    `within` and `between` sum each image's kernel over its class and over the rest.
    """
    labels = jnp.asarray(labels)
    sizes = class_sums(jnp.ones(len(labels), within.dtype), labels, classes)
    sums = jnp.moveaxis(jnp.stack([within, between], -2), -1, 0)
    sums = jnp.moveaxis(class_sums(sums, labels, classes), 0, -1)
    pairs = jnp.stack([sizes * sizes, sizes * (sizes.sum() - sizes)])
    return divide(sums, jnp.broadcast_to(pairs, sums.shape))


def _tile_sums(
    maps: Float[Array, "2 height width channels tile"],
    labels: Int[Array, "2 tile"],
    gammas: Float[Array, "rows columns"],
    window: Size,
    stride: int,
) -> Float[Array, "rows 2 2 columns tile"]:
    """Sums each image's kernels with the other of two tiles.

    The axes of length two are the image's own tile, and then within or between classes.
    """
    real = (labels[0] >= 0)[:, None] & (labels[1] >= 0)[None, :]
    same = real & (labels[0][:, None] == labels[1][None, :])
    shares_a_class = same.any()

    def margins(kernels: Array, mask: Array) -> Array:
        kernels = jnp.where(mask[None], kernels, 0)
        return jnp.stack([kernels.sum(2), kernels.sum(1)])

    def visit(kernels: Array) -> Array:
        between = margins(kernels, real & ~same)
        within = jax.lax.cond(shares_a_class, lambda: margins(kernels, same), lambda: 0 * between)
        return jnp.stack([within, between], 1)

    return scan_kernels(visit, maps[0], maps[1], gammas, window, stride)


def _deal(tiles: int) -> Int[np.ndarray, "lanes turns 2"]:
    """Deals the pairs of tiles (i, j), i <= j, to the lanes in turn. -1 fills the last turn."""
    pairs = np.stack(np.triu_indices(tiles), 1).astype(np.int32)
    lanes = min(_LANES, len(pairs))
    pairs = np.pad(pairs, ((0, -len(pairs) % lanes), (0, 0)), constant_values=-1)
    return pairs.reshape(-1, lanes, 2).swapaxes(0, 1)


@functools.partial(jax.jit, static_argnames=("classes", "window", "stride"))
def window_statistics(
    maps: Real[ArrayLike, "images height width *channels"],
    labels: Labels,
    gammas: Real[ArrayLike, "..."],
    *,
    classes: int,
    window: Size,
    stride: int = 1,
) -> Float[Array, "rows columns 2 classes"]:
    """Returns `class_means` for every window. `gammas` is one number or [rows, columns].

    Images are cut into tiles, and only one pair of tiles is compared at a time, so no kernel matrix
    is ever stored. Each lane adds up its share of the pairs, on one device.
    """
    maps, labels = as_maps(maps), jnp.asarray(labels)
    grid = grid_shape(maps.shape[1:], window, stride)
    gammas = jnp.broadcast_to(jnp.asarray(gammas, maps.dtype), grid)
    order = jnp.argsort(labels)  # Then few pairs of tiles share a class.
    tiles = math.ceil(len(maps) / (_CPU_TILE if on_cpu() else _ACCELERATOR_TILE))
    tile = math.ceil(len(maps) / tiles)
    spare = tiles * tile - len(maps)
    labels = jnp.pad(labels[order], (0, spare), constant_values=-1)
    # Padding shows a real image, since it enters the means that distances are centred on.
    maps = maps[jnp.where(labels >= 0, jnp.pad(order, (0, spare)), order[-1])]
    maps = jnp.moveaxis(maps.reshape(tiles, tile, *maps.shape[1:]), 1, -1)

    def lane(pairs: Array, maps: Array, labels: Array, gammas: Array) -> Array:
        def add(sums: Array, pair: Array) -> Array:
            both = _tile_sums(maps[pair], labels[pair], gammas, window, stride)
            second = jnp.where(pair[0] == pair[1], 0, both[:, 1])  # A tile with itself counts once.
            return sums.at[pair[0]].add(both[:, 0]).at[pair[1]].add(second)

        def turn(sums: Array, pair: Array) -> tuple[Array, None]:
            return jax.lax.cond(pair[0] >= 0, add, lambda sums, _: sums, sums, pair), None

        zeros = jnp.zeros((tiles, grid[0], 2, grid[1], tile), maps.dtype)
        return jax.lax.scan(turn, zeros, pairs)[0]

    lanes = map_devices(lane, _deal(tiles), maps, labels.reshape(tiles, tile), gammas)
    sums = functools.reduce(jnp.add, lanes)  # In one order, on any number of devices.
    within, between = sums.transpose(2, 1, 3, 0, 4).reshape(2, *grid, tiles * tile)
    return class_means(within, between, labels, classes)
