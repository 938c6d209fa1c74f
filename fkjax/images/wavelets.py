"""The Haar wavelet transform, and the fusion of two sensors' images with it."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Real

from fkjax.numerics import as_float


class Wavelets(NamedTuple):
    """The coefficients of a transform."""

    approximation: Float[Array, "*images height width"]  # Of the coarsest level
    details: tuple[
        Float[Array, "3 *images _ _"], ...
    ]  # Coarsest first, each horizontal, vertical, diagonal


def _butterfly(a: Array, b: Array, c: Array, d: Array) -> Array:
    """Turns a 2x2 block's pixels into its four coefficients. It is its own inverse."""
    return jnp.stack([a + b + c + d, a + b - c - d, a - b + c - d, a - b - c + d]) / 2


@functools.partial(jax.jit, static_argnames="levels")
def haar(images: Real[ArrayLike, "*images height width"], *, levels: int = 2) -> Wavelets:
    """Returns the orthonormal transform of `images`, in O(pixels).

    An odd side is made even by repeating its last pixel.
    """
    level = as_float(images)
    details = []
    for _ in range(levels):
        padding = [(0, 0)] * (level.ndim - 2) + [(0, side % 2) for side in level.shape[-2:]]
        level = jnp.pad(level, padding, mode="edge")
        bands = _butterfly(*(level[..., row::2, column::2] for row in (0, 1) for column in (0, 1)))
        level = bands[0]
        details.append(bands[1:])
    return Wavelets(level, tuple(reversed(details)))


@jax.jit
def inverse_haar(wavelets: Wavelets) -> Float[Array, "*images height width"]:
    """Returns the images, with an odd side still one pixel longer."""
    level = wavelets.approximation
    for details in wavelets.details:
        *leading, height, width = details.shape[1:]
        blocks = _butterfly(level[..., :height, :width], *details).reshape(2, 2, *details.shape[1:])
        level = jnp.moveaxis(blocks, (0, 1), (-3, -1)).reshape(*leading, 2 * height, 2 * width)
    return level


@functools.partial(jax.jit, static_argnames="levels")
def fuse(
    a: Real[ArrayLike, "*images height width"],
    b: Real[ArrayLike, "*images height width"],
    *,
    levels: int = 2,
) -> Float[Array, "*images height width"]:
    """Merges two registered bands of one scale of values (a reconstruction).

    Takes the mean of the approximations and, of each pair of details, the one of larger magnitude.
    """
    shape = jnp.shape(a)
    if shape != jnp.shape(b):
        raise ValueError(
            f"a and b must have one shape, got {shape} and {jnp.shape(b)}. Resize one band."
        )
    first, second = haar(a, levels=levels), haar(b, levels=levels)
    details = jax.tree.map(
        lambda x, y: jnp.where(jnp.abs(x) >= jnp.abs(y), x, y), first.details, second.details
    )
    merged = Wavelets((first.approximation + second.approximation) / 2, details)
    return inverse_haar(merged)[..., : shape[-2], : shape[-1]]
