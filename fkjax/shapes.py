"""Shapes that recur in annotations. The tests check every annotated shape; users pay nothing.

Axes are named images, height, width, channels, windows and classes, with others for a second set of
images. Within one call, one name is one length.
"""

from typing import TypeVar

import numpy as np
from jaxtyping import Array, ArrayLike, Int, Real

Scalar = Real[ArrayLike, ""]
Labels = Int[ArrayLike, "images"]  # In 0..classes-1, or -1 for padding.
Images = Real[ArrayLike, "images height width"]
Maps = Real[ArrayLike, "images height width channels"]
Kernel = Real[ArrayLike, "images images"]

_A = TypeVar("_A", Array, np.ndarray)


def checked_images(images: _A) -> _A:
    """Returns `images`, or refuses them if they are not a stack of grey images."""
    if images.ndim != 3:
        raise ValueError(f"images must be [images, height, width], got shape {images.shape}.")
    return images
