"""Folds a face along its middle, so that an image and its mirror image share one map.

Descriptors and pyramids read the even pixels. In an image of even width those are not symmetric
about the middle, so a view that will be folded is read half a pixel to the right.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from fkjax.images.jitter import move
from fkjax.recognition.faces import Faces
from fkjax.recognition.maps import Map
from fkjax.tracing import take


@jax.jit
def centred(
    images: Float[Array, "images height width bands"], poses: Float[Array, "images freedom"]
) -> Float[Array, "images height width bands"]:
    """Returns `images` moved by their `poses`, with their even pixels symmetric."""
    return move(images, poses.at[:, 0].add(0.5 * (images.shape[2] % 2 == 0)))


def _mirrored(faces: Faces) -> Faces:
    """Mirrors a `centred` view. That turns its half pixel to the left, so one is added back."""
    width, mirrored = faces.images.shape[2], faces.mirrored()
    columns = np.minimum(np.arange(width) + (width % 2 == 0), width - 1)
    return Faces(take(mirrored.images, np.s_[:, :, columns]), mirrored.arrays)


@functools.partial(jax.jit, static_argnames="order")
def _left_halves(plain: Array, mirrored: Array | None, order: tuple[int, ...]) -> Array:
    if mirrored is None:
        bands = plain.reshape(*plain.shape[:3], -1, len(order))
        mirrored = bands[:, :, ::-1][..., np.array(order)].reshape(plain.shape)
    return jnp.stack([plain, mirrored], 1)[:, :, :, : (plain.shape[2] + 1) // 2]


def halves(faces: Faces, kind: Map) -> Float[Array, "images 2 height half channels"]:
    """Returns the left half of the map of a `centred` view, and that of its mirror image."""
    order = tuple(getattr(kind, "mirror", None) or ())
    return _left_halves(kind(faces), None if order else kind(_mirrored(faces)), order)
