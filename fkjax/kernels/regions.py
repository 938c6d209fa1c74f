"""Windows of a map. A corner is a window's top left cell."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int, Real, Shaped

from fkjax.numerics import as_float, matmul

Size = tuple[int, int]


def as_maps(
    images: Shaped[ArrayLike, "images height width ..."],
) -> Float[Array, "images height width channels"]:
    """Returns `images` with an axis of channels, if they had none."""
    maps = as_float(images)
    if maps.ndim not in (3, 4):
        raise ValueError(
            f"images must be [images, height, width(, channels)], got shape {maps.shape}."
        )
    return maps if maps.ndim == 4 else maps[..., None]


def grid_shape(size: tuple[int, ...], window: Size, stride: int = 1) -> Size:
    """Returns how many rows and columns of windows slide over a map of `size`."""
    sides = np.ravel(window)
    pair = len(sides) == 2 and sides.dtype.kind in "iu"
    if not pair or stride < 1 or not all(1 <= sides[i] <= size[i] for i in (0, 1)):
        raise ValueError(
            f"window must be rows and columns that fit its {size[0]}x{size[1]} image, with a "
            f"stride of at least 1; got {'x'.join(map(str, sides))} and stride {stride}."
        )
    return (size[0] - window[0]) // stride + 1, (size[1] - window[1]) // stride + 1


def sliding_regions(
    size: tuple[int, ...], window: Size, stride: int = 1
) -> Int[np.ndarray, "windows 2"]:
    """Returns the corner of every window, row by row."""
    return np.indices(grid_shape(size, window, stride), np.int32).reshape(2, -1).T * stride


@functools.partial(jax.jit, static_argnames="window")
def extract(
    maps: Real[ArrayLike, "images height width *channels"],
    corner: Int[ArrayLike, "2"],
    *,
    window: Size,
) -> Float[Array, "images dims"]:
    """Returns one window of every map as a vector."""
    maps, corner = as_maps(maps), jnp.asarray(corner)
    grid_shape(maps.shape[1:], window)
    zero = jnp.zeros((), corner.dtype)
    shape = len(maps), *window, maps.shape[3]
    cut = jax.lax.dynamic_slice(maps, (zero, corner[0], corner[1], zero), shape)
    return cut.reshape(len(maps), window[0] * window[1] * maps.shape[3])


@functools.partial(jax.jit, static_argnames=("window", "size"))
def window_masks(
    corners: Int[ArrayLike, "windows 2"], *, window: Size, size: Size
) -> Float[Array, "windows height width"]:
    """Returns one in each window's cells of a map of `size`, and zero elsewhere."""
    corners = jnp.asarray(corners)
    offsets = jnp.indices(size, corners.dtype)[None] - corners[:, :, None, None]
    sides = jnp.array(window, corners.dtype)[None, :, None, None]
    return ((offsets >= 0) & (offsets < sides)).all(1).astype(jnp.float32)


def band(length: int, width: int, stride: int = 1) -> Float[np.ndarray, "windows length"]:
    """Returns the 0/1 matrix whose rows sum `width` neighbours."""
    offsets = np.arange(length)[None, :] - np.arange(0, length - width + 1, stride)[:, None]
    return ((offsets >= 0) & (offsets < width)).astype(np.float32)


@functools.partial(jax.jit, static_argnames=("window", "stride"))
def window_sums(
    cells: Shaped[ArrayLike, "height width"], *, window: Size, stride: int = 1
) -> Float[Array, "rows columns"]:
    """Returns the sum of `cells` in each window."""
    cells = as_float(cells)
    grid_shape(cells.shape, window, stride)
    down, across = (band(cells.shape[i], window[i], stride).astype(cells.dtype) for i in (0, 1))
    return matmul(matmul(down, cells), across.T)
