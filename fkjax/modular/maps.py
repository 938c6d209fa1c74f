"""Two maps for modules, in which a covered or shadowed part leaves the rest unchanged.

Equalising or normalising a whole image, as `Intensity` does, carries such a part into every module.
"""

import dataclasses
import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Real

from fkjax.images.pyramid import pool
from fkjax.numerics import as_float
from fkjax.recognition.faces import Faces
from fkjax.recognition.maps import MapArray
from fkjax.savable import savable

_ROUNDING = 0.25  # A variance, in grey levels squared, under which a patch is flat.


@functools.partial(jax.jit, static_argnames="sigma")
def local_contrast(
    images: Real[ArrayLike, "*images height width"], *, sigma: float = 2.0
) -> Float[Array, "*images height width"]:
    """Subtracts the local mean and divides by the local deviation.

    Values are in 0..255, and "local" is a Gaussian window of `sigma` pixels.
    """
    detail = as_float(images) - pool(images, sigma=sigma)
    return detail / jnp.sqrt(pool(detail * detail, sigma=sigma) + _ROUNDING)


@savable
@dataclasses.dataclass(frozen=True)
class Pixels:
    """The images as they are, in 0..1, with a channel for each band."""

    name = "intensity"

    @functools.partial(jax.jit, static_argnums=0)
    def __call__(self, faces: Faces) -> MapArray:
        return as_float(faces.images) / 255


@savable
@dataclasses.dataclass(frozen=True)
class LocalContrast:
    """`local_contrast` of each band. It is not in the thesis."""

    name = "local contrast"

    @functools.partial(jax.jit, static_argnums=0)
    def __call__(self, faces: Faces) -> MapArray:
        return jnp.moveaxis(local_contrast(faces.images.transpose(0, 3, 1, 2)), 1, 3)
