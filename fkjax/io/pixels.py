"""Resizing on the host, shared by files and arrays so that both give the same answer."""

from typing import Any

import numpy as np
from PIL import Image

DEFAULT_SIZE = (88, 72)


class AlignedFaces(np.ndarray):
    """An array of faces that fkjax has aligned. Slices and stacks of it keep the type.

    So `fit` knows that later photos need aligning too, and nothing aligns these again.
    """

    __array_priority__ = 1.0

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array.view(AlignedFaces)


def resize(
    image: np.ndarray,
    size: tuple[int, int],
    *,
    box: tuple[float, float, float, float] | None = None,
) -> np.ndarray:
    """Returns one image, [H, W] or [H, W, bands], as float32 of `size` (rows, columns).

    The filter is antialiased bicubic. `box` (left, top, right, bottom) takes a part of the image.
    """
    if image.ndim == 3:
        return np.stack([resize(band, size, box=box) for band in np.moveaxis(image, 2, 0)], axis=2)
    values = np.ascontiguousarray(image, dtype=np.float32)
    if box is None and values.shape == tuple(size):
        return values
    return np.array(
        Image.fromarray(values).resize((size[1], size[0]), Image.Resampling.BICUBIC, box)
    )


def grey(image: np.ndarray) -> np.ndarray:
    """Returns float32 [H, W] to seek a face in: the mean of three colours, or the first band."""
    bands = np.atleast_3d(np.asarray(image))
    return bands[..., : 3 if bands.shape[2] == 3 else 1].mean(axis=2, dtype=np.float32)
