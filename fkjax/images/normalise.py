"""The thesis's preprocessing after alignment (section 5.3): mask, equalise, normalise."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from fkjax.numerics import as_float, divide

_LEVELS = 256


def oval_mask(size: tuple[int, int]) -> np.ndarray:
    """Returns bool [height, width]: the pixels whose centres lie in the inscribed ellipse."""
    down, across = ((2 * np.arange(n) + 1) / n - 1 for n in size)
    return down[:, None] ** 2 + across[None, :] ** 2 <= 1


def _masked(images: ArrayLike, mask: ArrayLike | None) -> tuple[jax.Array, jax.Array]:
    images = as_float(images)
    if images.ndim != 3:
        raise ValueError(f"images must be [images, height, width], got shape {images.shape}.")
    if mask is not None and np.shape(mask) != images.shape[1:]:
        raise ValueError(f"mask must be {images.shape[1:]} like each image, got {np.shape(mask)}.")
    return images, jnp.ones(images.shape[1:], bool) if mask is None else jnp.asarray(mask, bool)


@jax.jit
def equalise(images: ArrayLike, mask: ArrayLike | None = None) -> jax.Array:
    """Replaces each pixel of [images, height, width] by the share of pixels at most as bright.

    Each image's own range is cut into 256 levels. Pixels outside `mask` [height, width] do not
    count, and become zero. Costs O(pixels).
    """
    images, inside = _masked(images, mask)

    def of_image(image: jax.Array) -> jax.Array:
        low = image.min(where=inside, initial=jnp.inf)
        span = image.max(where=inside, initial=-jnp.inf) - low
        # The offset is not quite a half, so that whole-number pixels never land on a tie, which
        # processors round differently.
        levels = jnp.floor((image - low) * divide(_LEVELS - 1, span) + 0.5005)
        levels = jnp.where(inside, levels, 0).astype(jnp.int32)
        counts = jnp.zeros(_LEVELS, jnp.int32).at[levels].add(inside.astype(jnp.int32))
        shares = jnp.cumsum(counts).astype(image.dtype) / inside.sum()
        return jnp.where(inside, shares[levels], 0)

    return jax.vmap(of_image)(images)


@jax.jit
def normalise(images: ArrayLike, mask: ArrayLike | None = None) -> jax.Array:
    """Gives each image of [images, height, width] zero mean and unit variance inside `mask`.

    Pixels outside it become zero, and so does a flat image.
    """
    images, inside = _masked(images, mask)

    def of_image(image: jax.Array) -> jax.Array:
        image = image - image.min(where=inside, initial=jnp.inf)  # Flat is then exactly zero.
        image = jnp.where(inside, image - image.mean(where=inside), 0)
        variance = (image * image).mean(where=inside)
        return image / jnp.sqrt(jnp.where(variance > 0, variance, 1))

    return jax.vmap(of_image)(images)
