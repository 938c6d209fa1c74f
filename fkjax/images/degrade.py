"""Spoils images on purpose, to measure how recognition copes.

Runs on the host. Each function takes [images, height, width] with values in 0..255 and returns a
new float32 array of the same shape and range. The same `seed` gives the same result.
"""

import io
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image
from scipy import ndimage, special

from fkjax.shapes import checked_images


def shrink(images: ArrayLike, *, factor: float) -> np.ndarray:
    """Makes each side `factor` times smaller by averaging, then enlarges it again bilinearly."""
    _require("factor", factor, 1, np.inf)

    def resample(image: np.ndarray) -> Image.Image:
        height, width = image.shape
        size = max(round(width / factor), 1), max(round(height / factor), 1)
        small = Image.fromarray(image).resize(size, Image.Resampling.BOX)
        return small.resize((width, height), Image.Resampling.BILINEAR)

    return _each(resample, images)


def blur(images: ArrayLike, *, sigma: float) -> np.ndarray:
    """Applies a Gaussian blur of `sigma` pixels."""
    _require("sigma", sigma, 0, np.inf)
    return ndimage.gaussian_filter(_grey(images), (0, sigma, sigma), mode="nearest")


def noise(images: ArrayLike, *, sigma: float, seed: int = 0) -> np.ndarray:
    """Adds Gaussian noise of `sigma` grey levels."""
    _require("sigma", sigma, 0, np.inf)
    return _clipped(np.random.default_rng(seed).normal(_grey(images), sigma))


def jpeg(images: ArrayLike, *, quality: int) -> np.ndarray:
    """Compresses and decodes again. `quality` runs from 1 (worst) to 100."""
    _require("quality", quality, 1, 100)

    def compress(image: np.ndarray) -> Image.Image:
        file = io.BytesIO()
        Image.fromarray(image.round().astype(np.uint8)).save(file, "JPEG", quality=int(quality))
        return Image.open(file)

    return _each(compress, images)


def side_light(images: ArrayLike, *, strength: float = 0.9, seed: int = 0) -> np.ndarray:
    """Imitates a lamp to the left or right, up to 45 degrees above or below.

    The gain falls from 1 + strength / 2 to 1 - strength across a soft edge through the centre.
    It casts no shadows of the nose or brows, so it is kinder than a real lamp.
    """
    _require("strength", strength, 0, 1)
    grey, rng = _grey(images), np.random.default_rng(seed)
    count, height, width = grey.shape
    shape = (count, 1, 1)
    angle = np.pi * (rng.integers(2, size=shape) + rng.uniform(-0.25, 0.25, shape))
    down, across = np.linspace(-1, 1, height)[:, None], np.linspace(-1, 1, width)
    lit = special.expit(6 * (np.cos(angle) * across + np.sin(angle) * down))
    return _clipped(grey * (1 + strength * (1.5 * lit - 1)))


def cover_eyes(images: ArrayLike, *, value: float = 0.0) -> np.ndarray:
    """Fills 25% to 50% of the way down with `value`, as dark glasses would."""
    return _cover_rows(images, 0.25, 0.5, value)


def cover_mouth(images: ArrayLike, *, value: float = 0.0) -> np.ndarray:
    """Fills the lowest 35% with `value`, as a scarf would."""
    return _cover_rows(images, 0.65, 1.0, value)


def cover_block(
    images: ArrayLike, *, share: float = 0.2, value: float = 0.0, seed: int = 0
) -> np.ndarray:
    """Fills `share` of each image's area with `value`, as one block in a random place."""
    _require("share", share, 0, 1)
    _require("value", value, 0, 255)
    grey, rng = _grey(images), np.random.default_rng(seed)
    sides = np.array(grey.shape[1:])
    block = np.round(sides * np.sqrt(share)).astype(int)
    for image in grey:
        top, left = rng.integers(sides - block + 1)
        image[top : top + block[0], left : left + block[1]] = value
    return grey


def shift(images: ArrayLike, *, right: float = 0, down: float = 0) -> np.ndarray:
    """Moves the images by so many pixels, repeating the edge, like a misregistered sensor."""
    return _each(lambda image: ndimage.shift(image, (down, right), order=1, mode="nearest"), images)


def _cover_rows(images: ArrayLike, top: float, bottom: float, value: float) -> np.ndarray:
    _require("value", value, 0, 255)
    grey = _grey(images)
    grey[:, round(top * grey.shape[1]) : round(bottom * grey.shape[1])] = value
    return grey


def _each(
    change: Callable[[np.ndarray], Image.Image | np.ndarray], images: ArrayLike
) -> np.ndarray:
    grey = _grey(images)
    for image in grey:
        image[:] = np.asarray(change(image))
    return _clipped(grey)


def _grey(images: ArrayLike) -> np.ndarray:
    """Returns a checked copy. Values that rounding or bicubic resizing took too far are clipped."""
    grey = checked_images(np.asarray(images))
    if grey.size and not -64 < grey.min() <= grey.max() < 320:
        raise ValueError(
            f"images must hold values in 0..255, got {grey.min()}..{grey.max()}. Rescale them."
        )
    return _clipped(grey.astype(np.float32))


def _clipped(images: np.ndarray) -> np.ndarray:
    return np.clip(images, 0, 255).astype(np.float32, copy=False)


def _require(name: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise ValueError(f"{name} must lie between {low} and {high}, got {value}.")
