"""The thesis's preprocessing after alignment (section 5.3): mask, equalise, normalise."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float

from fkjax.numerics import as_float, divide, matmul
from fkjax.shapes import Images, checked_images

_LEVELS = 256
_SOFTNESS = 3.0  # In levels. Less follows the histogram's noise, and more blurs its peaks.


def oval_mask(size: tuple[int, int]) -> Bool[np.ndarray, "height width"]:
    """Returns the pixels whose centres lie in the inscribed ellipse."""
    down, across = ((2 * np.arange(n) + 1) / n - 1 for n in size)
    return down[:, None] ** 2 + across[None, :] ** 2 <= 1


def _masked(images: ArrayLike, mask: ArrayLike | None) -> tuple[Array, Array]:
    images = checked_images(as_float(images))
    if mask is not None and np.shape(mask) != images.shape[1:]:
        raise ValueError(f"mask must be {images.shape[1:]} like each image, got {np.shape(mask)}.")
    return images, jnp.ones(images.shape[1:], bool) if mask is None else jnp.asarray(mask, bool)


@jax.jit
def equalise(
    images: Images, mask: Bool[ArrayLike, "height width"] | None = None
) -> Float[Array, "images height width"]:
    """Replaces each pixel by the share of pixels at most as bright.

    Each image's own range is cut into 256 levels. Pixels outside `mask` do not count, and become
    zero. Costs O(pixels).

    The result is a staircase, so its derivative is that of a smoothed form, in which "at most as
    bright" is a Gaussian step of three levels. It predicts changes of a few grey levels.
    """
    images, inside = _masked(images, mask)

    def of_image(image: Array) -> Array:
        low = image.min(where=inside, initial=jnp.inf)
        span = image.max(where=inside, initial=-jnp.inf) - low
        ranks = _ranks(jnp.where(inside, image - low, 0) * divide(_LEVELS - 1, span), inside)
        ranks = jnp.where(jnp.isnan(image).any(where=inside), jnp.nan, ranks)  # Counts hide NaN.
        return jnp.where(inside, ranks / inside.sum(dtype=image.dtype), 0)

    return jax.vmap(of_image)(images)


def _histogram(greys: Array, weights: Array) -> tuple[Array, Array]:
    """Returns the sum of the weights at each level, and each pixel's level."""
    # The offset is not quite a half, so that whole-number pixels never land on a tie, which
    # processors round differently.
    levels = jnp.floor(greys + 0.5005).astype(jnp.int32)
    return jnp.zeros(_LEVELS, weights.dtype).at[levels].add(weights), levels


@jax.custom_jvp
def _ranks(greys: Array, inside: Array) -> Array:
    counts, levels = _histogram(greys, inside.astype(jnp.int32))
    return jnp.cumsum(counts).astype(greys.dtype)[levels]


@_ranks.defjvp
def _ranks_jvp(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    """Pixel i overtakes pixel j at the rate bell(grey_i - grey_j) (change_i - change_j)."""
    (greys, inside), change = primals, tangents[0]
    steps = jnp.arange(_LEVELS, dtype=greys.dtype)
    bell = jax.scipy.stats.norm.pdf(steps[:, None], steps[None, :], _SOFTNESS)

    def nearby(weights: Array | float) -> Array:
        sums, levels = _histogram(greys, weights * inside.astype(greys.dtype))
        return matmul(bell, sums)[levels]

    return _ranks(greys, inside), change * nearby(1.0) - nearby(change)


@jax.jit
def normalise(
    images: Images, mask: Bool[ArrayLike, "height width"] | None = None
) -> Float[Array, "images height width"]:
    """Gives each image zero mean and unit variance inside `mask`.

    Pixels outside it become zero, and so does a flat image.
    """
    images, inside = _masked(images, mask)

    def of_image(image: Array) -> Array:
        image = image - image.min(where=inside, initial=jnp.inf)  # Flat is then exactly zero.
        image = jnp.where(inside, image - image.mean(where=inside), 0)
        variance = (image * image).mean(where=inside)
        return image / jnp.sqrt(jnp.where(variance > 0, variance, 1))

    return jax.vmap(of_image)(images)
