"""Local descriptors that change little with light.

Each maps images [N, H, W] in 0..255 to [N, H / 6, W / 6, channels], so 88x72 gives 15x12 cells.
Filters act on the logarithm, where a change of light is mostly a smooth offset, and answer at
every second pixel. Their responses are divided by the local contrast and pooled into cells, which
are softly normalised and square-rooted. A flat image gives zeros.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from fkjax.images.log_gabor import angular_filters, radial_filters
from fkjax.images.pyramid import pool, smooth
from fkjax.numerics import as_float, norm, sqrt

_TINY = 1e-6


def _logarithm(images: ArrayLike, offset: float = 2.0) -> jax.Array:
    """Returns [N, 1, H, W]. The offset keeps the noise of the darkest pixels small."""
    images = as_float(images)
    if images.ndim != 3:
        raise ValueError(f"images must be [images, height, width], got shape {images.shape}.")
    logs = jnp.log(jnp.maximum(images, 0) + offset)[:, None]
    return logs - logs[:, :, :1, :1]


def _derivatives(logs: jax.Array, sigma: float, *orders: tuple[int, int]) -> list[jax.Array]:
    return [smooth(logs, sigma=sigma, orders=order, step=2) for order in orders]


def _contrast(sizes: jax.Array) -> jax.Array:
    return smooth(sizes, sigma=2.0) + 0.1 * sizes.mean((2, 3), keepdims=True) + _TINY


def _cells(responses: jax.Array, floor: float = 1.0) -> jax.Array:
    cells = jnp.moveaxis(pool(responses, sigma=1.5, step=3), 1, 3)
    lengths = norm(cells, axis=3, keepdims=True)
    return sqrt(cells / (lengths + floor * lengths.mean((1, 2), keepdims=True) + _TINY))


@jax.jit
def gradient_orientations(images: ArrayLike) -> jax.Array:
    """Returns 8 channels: the gradient's size, shared between its two nearest directions.

    Channel 0 is brighter to the right and channel 2 brighter below.
    """
    across, down = _derivatives(_logarithm(images, 8.0), 1.0, (0, 1), (1, 0))
    # A vector between an axis and a diagonal is the sum of one part along each.
    small, large = jnp.minimum(abs(across), abs(down)), jnp.maximum(abs(across), abs(down))
    channels = []
    for x, y in ((across, down), (down, -across), (-across, -down), (-down, across)):
        channels.append(jnp.where(x > abs(y), large - small, 0))
        channels.append(jnp.where((x > 0) & (y > 0), 2**0.5 * small, 0))
    return _cells(jnp.concatenate(channels, 1), 0.3)


@jax.jit
def ridges(images: ArrayLike) -> jax.Array:
    """Returns 8 channels: the second derivative along four directions, each sign apart."""
    xx, yy, xy = _derivatives(_logarithm(images), 1.2, (0, 2), (2, 0), (1, 1))
    curves = [xx, (xx + yy) / 2 + xy, yy, (xx + yy) / 2 - xy]
    responses = jnp.concatenate(curves, 1) / _contrast(sum(abs(c) for c in curves) / jnp.array(4))
    return _cells(jax.nn.relu(jnp.concatenate([responses, -responses], 1)))


@jax.jit
def sign_codes(images: ArrayLike) -> jax.Array:
    """Returns 32 channels: a soft histogram of the signs of the five first and second derivatives.

    It is a smooth relative of local binary patterns.
    """
    x, y, xx, yy, xy = _derivatives(_logarithm(images), 1.2, (0, 1), (1, 0), (0, 2), (2, 0), (1, 1))
    responses = [x, y, 3 * xx, 3 * yy, 6 * xy]
    size = sqrt(sum(response**2 for response in responses))
    contrast = _contrast(size)
    codes = sqrt(size / contrast)
    for response in responses:
        bit = jax.nn.sigmoid(8 * response / contrast)
        codes = jnp.concatenate([codes * bit, codes * (1 - bit)], 1)
    return _cells(codes)


@jax.jit
def gabor_magnitudes(images: ArrayLike) -> jax.Array:
    """Returns 16 channels: log-Gabor magnitudes at wavelengths 3.5 and 7, in eight directions."""
    logs = _logarithm(images)
    logs = jnp.pad(logs, [(0, 0), (0, 0), *((0, n % 2) for n in logs.shape[2:])], mode="edge")
    height, width = logs.shape[2:]
    bank = radial_filters((height, width), [3.5, 7])[:, None] * angular_filters((height, width), 8)
    bank = bank.reshape(1, -1, height, width).astype(logs.dtype)
    spectrum = jnp.fft.fft2(logs)

    def folded(part: jax.Array) -> jax.Array:
        """Adding a spectrum's quarters keeps every second pixel, at a quarter of the cost."""
        rows, columns = (np.s_[: n // 2] for n in (height, width))
        rest = np.s_[height // 2 :], np.s_[width // 2 :]
        quarters = [np.s_[..., r, c] for r in (rows, rest[0]) for c in (columns, rest[1])]
        return sum((part[q] * bank[q] for q in quarters), jnp.zeros((), part.dtype))

    responses = jnp.fft.ifft2(jax.lax.complex(folded(spectrum.real), folded(spectrum.imag)))
    sizes = sqrt(responses.real**2 + responses.imag**2)
    return _cells(sizes / _contrast(sizes.mean(1, keepdims=True)))
