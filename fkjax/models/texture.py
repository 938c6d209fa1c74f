"""Tells blanks and noise from images like the gallery's, whatever they score."""

import numpy as np

_BLOCK = 8  # Pixels. A face varies both within blocks of this side and between them.
_ODD = 0.02  # So many of the gallery's images, at each end, may be blanks or noise themselves.


def roughness(images: np.ndarray) -> np.ndarray:
    """Returns the share of each image's variance that lies within blocks, for [N, H, W, bands].

    It is near one for noise, and near zero for a blank or a smooth ramp.
    """
    rows, columns = (np.arange(0, n, _BLOCK) for n in images.shape[1:3])
    ones = np.ones(images.shape[1:], np.int32)
    areas = np.add.reduceat(np.add.reduceat(ones, rows), columns, 1)
    shares = np.zeros(len(images))
    for index, image in enumerate(images):
        centred = image - image.mean((0, 1))
        blocks = np.add.reduceat(np.add.reduceat(centred, rows), columns, 1)
        total = np.vdot(centred, centred)
        shares[index] = 1 - (blocks**2 / areas).sum() / total if total else 0
    return shares


def bounds(gallery: np.ndarray) -> tuple[float, float]:
    """Returns the roughness that a probe must be over, and that which it may reach.

    They leave room for blurred and noisy probes: a quarter of the smoothest images' variance
    within blocks, and half of the roughest images' variance between them.
    """
    low, high = np.quantile(roughness(gallery), [_ODD, 1 - _ODD])
    return float(low / 4), float(1 - (1 - high) / 2)
