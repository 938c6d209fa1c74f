"""Applies a `Preprocessing` to one picture. Training images and probes both come through here."""

import dataclasses
import math

import numpy as np

from fkjax.images.align import align, eye_places
from fkjax.io.decode import UnusableImageError, read_image
from fkjax.io.detect import find_eyes
from fkjax.io.entries import Entry, Eyes
from fkjax.io.pixels import DEFAULT_SIZE, resize
from fkjax.io.preprocessing import Preprocessing


def with_alignment(
    preprocessing: Preprocessing, *, eyes: bool, detect: bool, fixed: bool
) -> Preprocessing:
    """Switches alignment on where eye positions are at hand or are to be detected.

    `fixed` says that the preprocessing is a model's: then only the source of the eyes may change.
    """
    if fixed and preprocessing.align == "none":
        if eyes or detect:
            raise ValueError(
                "The model's images were not aligned, so these must not be. Leave out --eyes, "
                "--detect and any eye columns, or fit the model again with them."
            )
        return preprocessing
    if detect or (eyes and preprocessing.align == "none"):
        return dataclasses.replace(
            preprocessing,
            size=preprocessing.size or DEFAULT_SIZE,
            align="detect" if detect else "eyes",
        )
    if preprocessing.align == "eyes" and not eyes:
        raise ValueError(
            "The model's images were aligned by their eyes, so these must be too. Give an eye list "
            "with --eyes, or find them with --detect (eyes= or detect= in Python)."
        )
    return preprocessing


def read_entry(entry: Entry, preprocessing: Preprocessing) -> tuple[np.ndarray, Eyes | None]:
    """Returns a picture's pixels, with further bands at the first's size, and its eyes in them."""
    decoded = read_image(entry.files[0], colour=preprocessing.colour)
    first, eyes = decoded.pixels, decoded.place(entry.eyes)
    if len(entry.files) == 1:
        return first, eyes
    bands = [first]
    for file in entry.files[1:]:
        try:
            bands.append(resize(read_image(file).pixels, first.shape[:2]))
        except UnusableImageError as error:
            raise UnusableImageError(f"its partner {file}: {error}") from error
    return np.dstack(bands).astype(np.float32), eyes


def prepare(image: np.ndarray, eyes: Eyes | None, preprocessing: Preprocessing) -> np.ndarray:
    """Aligns or resizes one image, or raises `UnusableImageError` with the reason."""
    if preprocessing.align == "none":
        return image if preprocessing.size is None else resize(image, preprocessing.size)
    if eyes is not None:
        points = np.reshape(eyes, (2, 2))
    elif preprocessing.align == "detect":
        visible = np.atleast_3d(image)[..., : 3 if preprocessing.colour else 1]
        points = find_eyes(visible.mean(axis=2, dtype=np.float32))
    else:
        raise UnusableImageError("it has no eye positions; add them, or use --detect")
    height, width = image.shape[:2]
    if not np.all((points >= 0) & (points <= (width, height))) or math.dist(*points) < 2:
        raise UnusableImageError(
            f"its eyes {points.tolist()} are not two places in an image {width} wide and {height} "
            "high; give x y x y in pixels"
        )
    size = preprocessing.size or DEFAULT_SIZE
    return np.asarray(align(*_patch(image, points, size), size=size))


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
