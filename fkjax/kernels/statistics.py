"""Statistics of the kernels of all sliding windows, without a matrix product for each."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from fkjax.kernels.functions import squared_distances
from fkjax.kernels.regions import Size, as_maps, band, grid_shape
from fkjax.numerics import as_float, divide, einsum, matmul
from fkjax.parallel import class_sums, map_devices, on_cpu

_LANES = 8  # Partial sums. Their number is fixed so that more devices change no rounding.


def _row_distances(x: jax.Array, y: jax.Array) -> jax.Array:
    """[width, channels, N], [width, channels, M] -> [width, N, M]."""
    if x.shape[1] == 1:
        return (x[:, 0, :, None] - y[:, 0, None, :]) ** 2
    return jax.vmap(squared_distances)(x.mT, y.mT)


def scan_kernels(
    visit: Callable[[jax.Array], Any],
    x: jax.Array,
    y: jax.Array,
    gammas: jax.Array,
    window: Size,
    stride: int,
) -> Any:
    """Calls `visit` on the kernels [columns, N, M] of each row of windows, and stacks the results.

    x [height, width, channels, N] and y [..., M] have the images last; `gammas` is
    [rows, columns]. Overlapping windows share their squared differences: a running sum goes down
    the rows, and a banded product goes across. Costs O(N M) for each cell and column.
    """
    across = band(x.shape[1], window[1], stride).astype(x.dtype)

    def distances(row: ArrayLike) -> jax.Array:
        return _row_distances(x[row], y[row])

    def step(strips: jax.Array, row: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, Any]:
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
    within: jax.Array, between: jax.Array, labels: jax.Array, classes: int
) -> jax.Array:
    """Returns the mean kernel inside each class, and from it to all others: [..., 2, classes].

    `within` and `between` [..., images] sum each image's kernel over its class and over the rest.
    """
    sizes = class_sums(jnp.ones(len(labels), within.dtype), labels, classes)
    sums = jnp.moveaxis(jnp.stack([within, between], -2), -1, 0)
    sums = jnp.moveaxis(class_sums(sums, labels, classes), 0, -1)
    pairs = jnp.stack([sizes * sizes, sizes * (sizes.sum() - sizes)])
    return divide(sums, jnp.broadcast_to(pairs, sums.shape))


@functools.partial(jax.jit, static_argnames=("classes", "window", "stride"))
def window_statistics(
    maps: ArrayLike,
    labels: ArrayLike,
    gammas: ArrayLike,
    *,
    classes: int,
    window: Size,
    stride: int = 1,
) -> jax.Array:
    """Returns `class_means` for every window: [rows, columns, 2, classes].

    `gammas` is one number or [rows, columns], and the label -1 marks padding. Image pairs are
    taken in tiles from the upper triangle, so no kernel matrix is ever stored.
    """
    maps, labels = as_maps(maps), jnp.asarray(labels)
    grid = grid_shape(maps.shape[1:], window, stride)
    gammas = jnp.broadcast_to(as_float(gammas), grid)
    order = jnp.argsort(labels)  # Then few tiles hold two images of one class.
    tiles = -(-len(maps) // (96 if on_cpu() else 256))
    tile = -(-len(maps) // tiles)
    spare = tiles * tile - len(maps)
    labels = jnp.pad(labels[order], (0, spare), constant_values=-1)
    # Padding shows a real image, since it enters the means that distances are centred on.
    maps = maps[jnp.where(labels >= 0, jnp.pad(order, (0, spare)), order[-1])]
    blocks = jnp.moveaxis(maps.reshape(tiles, tile, *maps.shape[1:]), 1, -1)

    pairs = np.stack(np.triu_indices(tiles), 1).astype(np.int32)
    lanes = min(_LANES, len(pairs))
    counts = np.bincount(np.arange(len(pairs)) % lanes).astype(np.int32)
    pairs = np.resize(pairs, (counts[0], lanes, 2)).swapaxes(0, 1)

    def lane(work: tuple, blocks: jax.Array, labels: jax.Array, gammas: jax.Array) -> jax.Array:
        def add(index: jax.Array, sums: jax.Array) -> jax.Array:
            i, j = work[0][index]
            real = (labels[i] >= 0)[:, None] & (labels[j] >= 0)[None, :]
            same = real & (labels[i][:, None] == labels[j][None, :])
            shares_a_class = same.any()

            def margins(kernels: jax.Array, mask: jax.Array) -> jax.Array:
                kernels = jnp.where(mask[None], kernels, 0)
                return jnp.stack([kernels.sum(2), kernels.sum(1)])

            def visit(kernels: jax.Array) -> jax.Array:
                between = margins(kernels, real & ~same)
                within = jax.lax.cond(
                    shares_a_class, lambda: margins(kernels, same), lambda: 0 * between
                )
                return jnp.stack([within, between], 1)

            both = scan_kernels(visit, blocks[i], blocks[j], gammas, window, stride)
            return sums.at[i].add(both[:, 0]).at[j].add(both[:, 1] * (i != j))

        sums = jnp.zeros((tiles, grid[0], 2, grid[1], tile), blocks.dtype)
        return jax.lax.fori_loop(  # A fixed number of steps keeps it differentiable.
            0,
            len(work[0]),
            lambda k, sums: jax.lax.cond(k < work[1], add, lambda _, s: s, k, sums),
            sums,
        )

    sums = map_devices(lane, (pairs, counts), blocks, labels.reshape(tiles, tile), gammas)
    within, between = einsum("trscn->srctn", functools.reduce(jnp.add, sums)).reshape(2, *grid, -1)
    return class_means(within, between, labels, classes)
