"""Resizing on the host, shared by files and arrays so that both give the same answer."""

import numpy as np
from PIL import Image

DEFAULT_SIZE = (88, 72)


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
