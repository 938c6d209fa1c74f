"""Changed copies of images in 0..255.

Their randomness is a hash of each image's seed, so a copy is the same in any chunk, on any device.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax.scipy.ndimage import map_coordinates
from jaxtyping import Array, ArrayLike, Float, Integer, Real

from fkjax.images.pyramid import smooth
from fkjax.numerics import as_float
from fkjax.shapes import Maps, Scalar

# A discriminant learns to ignore whatever the copies change. Harsher copies prepare it for worse
# probes, but teach it to ignore detail that tells people apart in good ones.
_NOISE = 12.0  # Standard deviation, in grey levels.
_BLUR = 2.0  # Standard deviation, in pixels.
_COVER = 0.16  # Half of a cover's height, as a share of the image's: like dark glasses or a scarf.

# Of the face's half width and half height. The nose and the middle of the face move most as a head
# turns, and its outline least.
_BUMP = 0.4

Seeds = Integer[ArrayLike, "images"]


def _uniform(
    seeds: Seeds, stream: int, count: int, dtype: jnp.dtype
) -> Float[Array, "images count"]:
    """Returns numbers in 0..1, by MurmurHash3's finaliser."""

    def mix(bits: Array) -> Array:
        bits = (bits ^ (bits >> 16)) * jnp.uint32(0x85EBCA6B)
        bits = (bits ^ (bits >> 13)) * jnp.uint32(0xC2B2AE35)
        return bits ^ (bits >> 16)

    keys = mix(4 * jnp.asarray(seeds, jnp.uint32) + stream + 1)
    bits = mix(keys[:, None] + jnp.arange(count, dtype=jnp.uint32)[None, :])
    return (bits >> 8).astype(dtype) / 2**24


def displacements(
    poses: Float[Array, "images freedom"], shape: tuple[int, ...], size: Any = None
) -> Float[Array, "images 2 height width"]:
    """Returns how many rows down and columns across `move` reads, at each place of `shape`."""
    if poses.shape[1] not in (4, 8):
        raise ValueError(f"poses must be [images, 4] or [images, 8], got {poses.shape}.")
    height, width = shape if size is None else jnp.asarray(size, poses.dtype)
    rows, columns = jnp.indices(shape, poses.dtype)[:, None]
    tall, wide = height / shape[0], width / shape[1]
    y = (rows - (shape[0] - 1) / 2) * tall / (width / 2)
    x = (columns - (shape[1] - 1) / 2) * wide / (width / 2)
    right, down, scale, turn, *rest = poses.T[..., None, None]
    down, right = down + scale * y + turn * x, right + scale * x - turn * y
    if rest:
        stretch, shear, yaw, pitch = rest
        bump = jnp.exp(-(x**2 + (y * width / height) ** 2) / (2 * _BUMP**2))
        down += shear * x - stretch * y + pitch * bump
        right += shear * y + stretch * x + yaw * bump
    return jnp.stack([down / tall, right / wide], 1)


@jax.jit
def move(
    images: Maps,
    poses: Real[ArrayLike, "images freedom"],
    *,
    size: Real[ArrayLike, "2"] | tuple | None = None,
) -> Float[Array, "images height width channels"]:
    """Resamples each image by its row (right, down, scale, turn) of `poses`.

    The point (x, y), in pixels from the centre, reads the point
    (x, y) + (right, down) + (scale (x, y) + turn (-y, x)) / (width / 2). So zeros change nothing,
    and all four are in pixels at the side. Reads are bilinear, and edges are repeated. For a map,
    `size` gives the rows and columns of the image whose pixels are meant.

    A row may go on with (stretch, shear, yaw, pitch). These add (stretch (x, -y) + shear (y, x)) /
    (width / 2), and (yaw, pitch) times a Gaussian bump of height one at the centre.
    """
    images = as_float(images)
    shape = images.shape[1:3]
    offsets = displacements(jnp.asarray(poses, images.dtype), shape, size)

    def of_band(band: Array, offsets: Array) -> Array:
        places = jnp.indices(shape, images.dtype) + offsets
        return map_coordinates(band, list(places), order=1, mode="nearest")

    return jax.vmap(jax.vmap(of_band, (2, None), 2))(images, offsets)


@jax.jit
def shake(
    images: Maps, seeds: Seeds, *, pixels: Scalar
) -> Float[Array, "images height width channels"]:
    """Shifts, scales and turns each image by up to `pixels` of each."""
    return move(images, (2 * _uniform(seeds, 0, 4, as_float(images).dtype) - 1) * pixels)


@jax.jit
def cover(images: Maps, seeds: Seeds) -> Float[Array, "images height width channels"]:
    """Paints a rectangle over each image: a third of its height, mostly wide and mostly dark."""
    images = as_float(images)
    row, column, reach, grey = _uniform(seeds, 1, 4, images.dtype).T[..., None, None]
    down, across = ((jnp.arange(n, dtype=row.dtype) + 0.5) / n for n in images.shape[1:3])
    rows = abs(down[None, :, None] - row) < _COVER
    # Centred in the middle half, and from 0.4 to 1.6 widths wide, so it often spans the face.
    columns = abs(across[None, None, :] - 0.25 - column / 2) < 0.2 + 0.6 * reach
    return jnp.where((rows & columns)[..., None], 255 * grey[..., None] ** 2, images)


@jax.jit
def spoil(images: Maps, seeds: Seeds) -> Float[Array, "images height width channels"]:
    """Covers the images of even seeds, and blurs or adds noise to the others by turns."""
    images, turns = as_float(images), (jnp.asarray(seeds) % 4)[:, None, None, None]
    blurred = jnp.moveaxis(smooth(jnp.moveaxis(images, 3, 1), sigma=_BLUR), 1, 3)
    noise = _uniform(seeds, 2, images[0].size, images.dtype).reshape(images.shape)
    noise = (noise - 0.5) * 12**0.5  # Of unit variance.
    noisy = jnp.clip(images + _NOISE * noise, 0, 255)
    return jnp.where(turns % 2 == 0, cover(images, seeds), jnp.where(turns == 1, blurred, noisy))
