"""Two maps for modules, in which a covered or shadowed part leaves the rest unchanged.

Equalising or normalising a whole image, as `Intensity` does, carries such a part into every module.
"""

import dataclasses
import functools

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from fkjax.images.pyramid import pool
from fkjax.numerics import as_float
from fkjax.recognition.faces import Faces
from fkjax.savable import savable

_ROUNDING = 0.25  # A variance, in grey levels squared, under which a patch is flat.


@functools.partial(jax.jit, static_argnames="sigma")
def local_contrast(images: ArrayLike, *, sigma: float = 2.0) -> jax.Array:
    """Subtracts the local mean of `images` [..., height, width] and divides by the local deviation.

    Values are in 0..255, and "local" is a Gaussian window of `sigma` pixels.
    """
    detail = as_float(images) - pool(images, sigma=sigma)
    return detail / jnp.sqrt(pool(detail * detail, sigma=sigma) + _ROUNDING)


@savable
@dataclasses.dataclass(frozen=True)
class Pixels:
    """The images as they are, in 0..1, with a channel for each band."""

    name = "intensity"

    def __call__(self, faces: Faces) -> jax.Array:
        return as_float(faces.images) / 255


@savable
@dataclasses.dataclass(frozen=True)
class LocalContrast:
    """`local_contrast` of each band. It is not in the thesis."""

    name = "local contrast"

    def __call__(self, faces: Faces) -> jax.Array:
        return jnp.moveaxis(local_contrast(faces.images.transpose(0, 3, 1, 2)), 1, 3)
