"""Local descriptors that change little with light.

Each maps images in 0..255 to cells of 6x6 pixels, so 88x72 gives 15x12 cells.
Filters act on the logarithm, where a change of light is mostly a smooth offset, and answer at
every second pixel. Their responses are divided by the local contrast and pooled into cells, which
are softly normalised and square-rooted. A flat image gives zeros.

Every width here trades detail for tolerance: a wider filter ignores more noise, and a wider pool
more misalignment. Saved models compute these maps again, so the constants are part of their format.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from fkjax.images.log_gabor import angular_filters, radial_filters
from fkjax.images.pyramid import pool, smooth
from fkjax.numerics import as_float, norm, sqrt
from fkjax.shapes import Images, checked_images

_TINY = 1e-6  # Keeps a flat image's quotients at zero.


def _logarithm(images: Images, offset: float = 2.0) -> Float[Array, "images 1 height width"]:
    """A larger offset damps the noise of dark pixels, but cancels less of a shadow."""
    images = checked_images(as_float(images))
    logs = jnp.log(jnp.maximum(images, 0) + offset)[:, None]
    return logs - logs[:, :, :1, :1]


def _derivatives(logs: Array, sigma: float, *orders: tuple[int, int]) -> list[Array]:
    return [smooth(logs, sigma=sigma, orders=order, step=2) for order in orders]


def _contrast(sizes: Array) -> Array:
    """The local mean. A tenth of the image's is added, or smooth skin would be all noise."""
    return smooth(sizes, sigma=2.0) + 0.1 * sizes.mean((2, 3), keepdims=True) + _TINY


def _cells(responses: Array, floor: float = 1.0) -> Array:
    """A `floor` of zero would make all cells equally long; a large one keeps weak cells weak."""
    cells = jnp.moveaxis(pool(responses, sigma=1.5, step=3), 1, 3)
    lengths = norm(cells, axis=3, keepdims=True)
    return sqrt(cells / (lengths + floor * lengths.mean((1, 2), keepdims=True) + _TINY))


@jax.jit
def gradient_orientations(images: Images) -> Float[Array, "images rows columns 8"]:
    """Returns the gradient's size, shared between its two nearest directions.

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
def ridges(images: Images) -> Float[Array, "images rows columns 8"]:
    """Returns the second derivative along four directions, each sign apart."""
    xx, yy, xy = _derivatives(_logarithm(images), 1.2, (0, 2), (2, 0), (1, 1))
    curves = [xx, (xx + yy) / 2 + xy, yy, (xx + yy) / 2 - xy]
    responses = jnp.concatenate(curves, 1) / _contrast(
        sum(map(abs, curves), jnp.zeros_like(xx)) / 4
    )
    return _cells(jax.nn.relu(jnp.concatenate([responses, -responses], 1)))


@jax.jit
def sign_codes(images: Images) -> Float[Array, "images rows columns 32"]:
    """Returns a soft histogram of the signs of the five first and second derivatives.

    It is a smooth relative of local binary patterns.
    """
    x, y, xx, yy, xy = _derivatives(_logarithm(images), 1.2, (0, 1), (1, 0), (0, 2), (2, 0), (1, 1))
    # Second derivatives are smaller than first ones, and unscaled would hardly set their bits.
    responses = [x, y, 3 * xx, 3 * yy, 6 * xy]
    size = sqrt(sum(response**2 for response in responses))
    contrast = _contrast(size)
    codes = sqrt(size / contrast)
    for response in responses:
        # A steeper slope is nearer to a true bit, which noise flips.
        bit = jax.nn.sigmoid(8 * response / contrast)
        codes = jnp.concatenate([codes * bit, codes * (1 - bit)], 1)
    return _cells(codes)


@jax.jit
def gabor_magnitudes(images: Images) -> Float[Array, "images rows columns 16"]:
    """Returns log-Gabor magnitudes at wavelengths 3.5 and 7, in eight directions."""
    logs = _logarithm(images)
    logs = jnp.pad(logs, [(0, 0), (0, 0), *((0, n % 2) for n in logs.shape[2:])], mode="edge")
    height, width = logs.shape[2:]
    bank = radial_filters((height, width), [3.5, 7])[:, None] * angular_filters((height, width), 8)
    bank = bank.reshape(1, -1, height, width).astype(logs.dtype)
    spectrum = jnp.fft.fft2(logs)

    def folded(part: Array) -> Array:
        """Adding a spectrum's quarters keeps every second pixel, at a quarter of the cost."""
        rows, columns = (np.s_[: n // 2] for n in (height, width))
        rest = np.s_[height // 2 :], np.s_[width // 2 :]
        quarters = [np.s_[..., r, c] for r in (rows, rest[0]) for c in (columns, rest[1])]
        return sum((part[q] * bank[q] for q in quarters), jnp.zeros((), part.dtype))

    responses = jnp.fft.ifft2(jax.lax.complex(folded(spectrum.real), folded(spectrum.imag)))
    sizes = sqrt(responses.real**2 + responses.imag**2)
    return _cells(sizes / _contrast(sizes.mean(1, keepdims=True)))
