"""Local descriptors that change little with light: [images, H, W] -> [images, H/4, W/4, C]."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from fkjax.images.log_gabor import angular_filters, radial_filters
from fkjax.images.pyramid import pool
from fkjax.numerics import as_float, divide

CELL = 4


def _cells(channels: jax.Array) -> jax.Array:
    pooled = jnp.moveaxis(pool(channels, sigma=2.0, step=CELL), -3, -1)
    total = pooled.sum(-1, keepdims=True)
    return jnp.sqrt(divide(pooled, total + 0.1 * total.mean((-3, -2), keepdims=True)))


@jax.jit
def gradient_orientations(images: ArrayLike) -> jax.Array:
    logs = jnp.log(as_float(images) + 4)
    down, across = jnp.gradient(logs, axis=(1, 2))
    size = jnp.hypot(down, across)
    size = size / (pool(size, sigma=4.0) + 1e-3)
    turns = jnp.arctan2(down, across) * (4 / np.pi)
    gaps = jnp.abs((turns[:, None] - np.arange(8, dtype="f")[None, :, None, None] + 4) % 8 - 4)
    return _cells(size[:, None] * jnp.maximum(1 - gaps, 0))


@jax.jit
def gabor_magnitudes(images: ArrayLike) -> jax.Array:
    logs = jnp.log(as_float(images) + 4)
    size = logs.shape[1], logs.shape[2]
    bank = radial_filters(size, [4, 7.2, 13])[:, None] * angular_filters(size, 8)
    bank = bank.reshape(-1, *size).astype(logs.dtype)
    return jax.lax.map(
        lambda image: _cells(
            jnp.abs(jnp.fft.ifft2(jnp.fft.fft2(image - image[0, 0])[None] * bank))
        ),
        logs,
    )
