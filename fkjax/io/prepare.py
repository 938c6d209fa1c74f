"""Reads a picture's files, and aligns a face by its eyes."""

import math

import numpy as np

from fkjax import forking
from fkjax.images.align import align, eye_places
from fkjax.io.decode import UnusableImageError, reduced_coordinates
from fkjax.io.entries import Entry, Eyes
from fkjax.io.pictures import decoded
from fkjax.io.pixels import AlignedFaces, resize
from fkjax.io.preprocessing import Preprocessing


def read_entry(entry: Entry, preprocessing: Preprocessing) -> tuple[np.ndarray, Eyes | None]:
    """Returns a picture's pixels, with further bands at the first's size, and its eyes in them."""
    first, reduction = decoded(entry.files[0], colour=preprocessing.colour)
    eyes = entry.eyes and reduced_coordinates(entry.eyes, reduction)
    if len(entry.files) == 1:
        return first, eyes
    bands = [first]
    for file in entry.files[1:]:
        try:
            bands.append(resize(decoded(file).pixels, first.shape[:2]))
        except UnusableImageError as error:
            raise UnusableImageError(f"its partner {file}: {error}") from error
    return np.dstack(bands).astype(np.float32), eyes


def aligned(image: np.ndarray, points: np.ndarray, size: tuple[int, int]) -> AlignedFaces:
    """Returns the face whose eyes are at `points` [2, 2], or raises `UnusableImageError`."""
    forking.check()
    height, width = image.shape[:2]
    if not np.all((points >= 0) & (points <= (width, height))) or math.dist(*points) < 2:
        raise UnusableImageError(
            f"its eyes {points.tolist()} are not two places in an image {width} wide and {height} "
            "high; give x y x y in pixels"
        )
    return np.asarray(align(*_patch(image, points, size), size=size)).view(AlignedFaces)


def _patch(
    image: np.ndarray, eyes: np.ndarray, size: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """Cuts a square about the eyes, reduced to the final scale, and returns it with its eyes.

    Its side depends on `size` alone, so `align` compiles once for photos of any size.
    """
    left, right = eye_places(size)
    scale = min(1.0, math.dist(left, right) / math.dist(*eyes))
    reach = math.ceil(math.hypot(size[1] / 2, size[0] - left[1])) + 4  # At any angle.
    # Pillow counts from a pixel's corner. A whole origin makes scale 1 a plain copy.
    origin = np.round(eyes.mean(axis=0) - reach / scale)
    extent = np.array(image.shape[1::-1])
    start = np.maximum(np.ceil(-origin * scale), 0).astype(int)
    stop = np.minimum(np.floor((extent - origin) * scale), 2 * reach).astype(int)
    if np.any(stop <= start):
        raise UnusableImageError("it is too narrow to hold a face")
    (x0, y0), (x1, y1) = np.clip(origin + np.array([start, stop]) / scale, 0, extent)
    inside = resize(image, (stop[1] - start[1], stop[0] - start[0]), box=(x0, y0, x1, y1))
    margins = [(start[axis], 2 * reach - stop[axis]) for axis in (1, 0)] + [(0, 0)]
    patch = np.pad(inside, margins[: image.ndim], mode="edge")
    return patch, ((eyes + 0.5 - origin) * scale - 0.5).astype(np.float32)
