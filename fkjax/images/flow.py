"""Lucas-Kanade optical flow from a reference image, such as the mean face."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Real

from fkjax.numerics import as_float, divide, matmul, sqrt
from fkjax.shapes import Images, Scalar, checked_images


@jax.jit
def optical_flow(
    images: Images,
    reference: Real[ArrayLike, "height width"],
    *,
    sigma: Scalar = 2.0,
    ridge: Scalar = 1e-2,
) -> Float[Array, "images height width 2"]:
    """Returns how far each pixel has moved, (down, right).

    Solves (S + r I) v = -<g (image - reference)> at each pixel, where g is the gradient of
    `reference`, <> averages over a Gaussian window of `sigma` pixels, S = <g g'>
    and r is `ridge` times the mean of |g|^2. Taking g from the reference means that a flat
    occluder does not read as still. It is one linear step, true for motion smaller than the
    image's features. Costs O(height width (height + width)) an image.
    """
    images, reference = checked_images(as_float(images)), as_float(reference)
    if images.shape[1:] != reference.shape or min(reference.shape) < 2:
        raise ValueError(
            f"reference must be {images.shape[1:]} like each image, and at least 2x2, got "
            f"{reference.shape}."
        )
    rows, columns = (_window(side, sigma, images.dtype) for side in reference.shape)

    def average(values: Array) -> Array:
        return matmul(rows, matmul(values, columns.T))

    down, right = jnp.gradient(reference[None], axis=(1, 2))
    # In units of the typical gradient, so the range of the values does not matter.
    unit = sqrt(jnp.mean(down * down + right * right))
    down, right, change = (divide(x, unit) for x in (down, right, reference[None] - images))
    yy, xy, xx = average(down * down) + ridge, average(down * right), average(right * right) + ridge
    y, x = average(down * change), average(right * change)
    return divide(jnp.stack([xx * y - xy * x, yy * x - xy * y], -1), (yy * xx - xy * xy)[..., None])


def _window(side: int, sigma: Scalar, dtype: jnp.dtype) -> Float[Array, "side side"]:
    """Returns the matrix that takes Gaussian-weighted means along one axis."""
    places = jnp.arange(side, dtype=dtype)
    gaps = (places[:, None] - places[None, :]) / jnp.maximum(sigma, 1e-3)
    return jax.nn.softmax(-(gaps**2) / 2, axis=1)
