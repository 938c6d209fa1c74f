"""The thesis's preprocessing in float32 NumPy."""

import numpy as np
from scipy import ndimage

_BINOMIAL = np.array([1, 4, 6, 4, 1]) / 16


def _halving(length: int) -> np.ndarray:
    return ndimage.correlate1d(np.eye(length, dtype=np.float32), _BINOMIAL, 0, mode="mirror")[::2]


def pyramid(images: np.ndarray) -> list[np.ndarray]:
    """Masks, equalises and normalises uint8 images, and returns three levels, coarsest first."""
    down, across = (np.linspace(1 / n - 1, 1 - 1 / n, n) ** 2 for n in images.shape[1:])
    inside = np.add.outer(down, across) <= 1
    maps = np.zeros(images.shape, np.float32)
    for image, result in zip(images, maps, strict=True):
        pixels = image[inside]
        counts = np.bincount(pixels, minlength=256)
        ranks = np.cumsum(counts)
        ranks = ranks - ranks @ counts / len(pixels)
        deviation = np.sqrt(ranks**2 @ counts / len(pixels))
        result[inside] = (ranks / (deviation or 1)).astype(np.float32)[pixels]
    levels = [maps]
    for _ in range(2):
        rows, columns = map(_halving, levels[0].shape[1:])
        levels.insert(0, rows @ (levels[0] @ columns.T))
    return levels
