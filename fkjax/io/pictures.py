"""From what people hold (arrays, PIL images, paths, open files, bytes) to pixels."""

import copy
import io
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set, Sized
from pathlib import Path
from typing import Any

import jax
import numpy as np
from PIL import Image

from fkjax.io import limits
from fkjax.io.array_files import is_frame, npy_array
from fkjax.io.decode import Decoded, ImageSource, UnusableImageError, in_memory, read_image

_CHANNELS = 4  # An axis this short holds channels (RGBA at most), not rows or columns.
_LUMA = np.array([0.299, 0.587, 0.114])  # As Pillow turns a file grey.
# Squared steps along a picture's rows and columns are alike, and from one picture to the next far
# larger. Between these lies this ratio, past which an axis is taken to count pictures.
_ROUGHER = 3


def concrete(values: Any, name: str) -> np.ndarray:
    """Returns anything array-like as a NumPy array, and refuses a JAX tracer."""
    try:
        return np.asanyarray(values)
    except jax.errors.TracerArrayConversionError:
        raise ValueError(
            f"{name} is traced by jit, vmap or grad, but this function runs on the host. Use the "
            "pure functions fkjax.learn and fkjax.apply there."
        ) from None


def as_pictures(images: Any, count: int | None = None, bands: int | None = None) -> Iterable[Any]:
    """Returns one item for each picture of a stack, a list or an iterator, or a picture alone.

    Args:
        images: what the user gave.
        count: how many pictures there should be, if labels say so.
        bands: how many bands the model has, if there is one.
    """
    if isinstance(images, str | os.PathLike) and Path(images).expanduser().is_dir():
        raise ValueError(f"{images} is a folder, not an image; fkjax.load_dataset reads folders")
    if _is_encoded(images):
        return [_rereadable(images)]
    if hasattr(images, "__array__"):
        images = concrete(images, "images")
        if images.ndim > 1:
            return _unstacked(images, count, bands)
        images = images.tolist()  # Such as a column of paths.
    if isinstance(images, Mapping | Set) or not isinstance(images, Iterable):
        raise ValueError(
            f"images must be an array or a list of images, not {type(images).__name__}; of a data "
            "set, give .images"
        )
    return list(map(_rereadable, images)) if isinstance(images, Sized) else _snapshots(images)


def common_bands(pictures: Sequence[Any], *, colour: bool = False) -> int | None:
    """Returns the bands that training pictures are brought to, or None if each keeps its own.

    Files and PIL images are grey unless `colour`, and so is a mixture of grey and colour.
    """
    if not all(isinstance(picture, np.ndarray) for picture in pictures):
        return 3 if colour else 1
    planes = [np.atleast_3d(_channels_last(picture)) for picture in pictures]
    if {1} < {3 if _has_alpha(image) else image.shape[2] for image in planes}:
        return 1
    return 3 if any(map(_has_alpha, planes)) else None


def decoded(source: ImageSource, *, colour: bool = False) -> Decoded:
    """Reads as `read_image` does, and also an .npy file of one image."""
    if not isinstance(source, Path) or not is_frame(source):
        return read_image(source, colour=colour)
    try:
        stored = npy_array(source)
        limits.check_image(stored.shape, "it")
        return Decoded(pixels(stored.read(), 3 if colour else 1))
    except ValueError as error:
        raise UnusableImageError(str(error)) from None


def pixels(picture: Any, bands: int | None) -> np.ndarray:
    """Returns [H, W] or [H, W, bands]. For 1 or 3 `bands`, grey, RGB and RGBA are converted."""
    if _is_encoded(picture):
        return decoded(picture, colour=bands == 3).pixels
    image = _checked(picture)
    own = np.atleast_3d(image).shape[2]
    if own == bands or bands not in (1, 3) or own not in (1, 3, 4):
        return image
    if own == 1:
        return np.repeat(np.atleast_3d(image), 3, axis=2)
    if type(image) is np.ndarray and (levels := _eight_bit(image)) is not None:
        return pixels(Image.fromarray(levels), bands)  # Rounded exactly as its file would be.
    rgb = image[..., :3].astype(np.float64)
    if own == 4:  # Laid on white, which is what an opaque pixel's alpha is.
        alpha = image[..., 3:].astype(np.float64)
        rgb = alpha.max() + (rgb - alpha.max()) * alpha / (alpha.max() or 1)
    return rgb if bands == 3 else rgb @ _LUMA


def _eight_bit(image: np.ndarray) -> np.ndarray | None:
    """Returns the 8-bit values that an image holds, as they are or as fractions, if it does."""
    if image.dtype == np.uint8:
        return image
    values = image.astype(np.float32) * (255 if image.max() <= 1 else 1)
    levels = np.rint(values).clip(0, 255)
    return levels.astype(np.uint8) if np.abs(values - levels).max() < 1e-3 else None


def _is_encoded(picture: Any) -> bool:
    kinds = str | os.PathLike | bytes | bytearray | memoryview | Image.Image
    return isinstance(picture, kinds) or hasattr(picture, "read")


def _rereadable(picture: Any) -> Any:
    """Returns an array, or something that `read_image` can read more than once."""
    if not _is_encoded(picture):
        return concrete(picture, "images")
    if isinstance(picture, str | os.PathLike):
        return Path(picture).expanduser()
    if isinstance(picture, bytes | bytearray | memoryview):
        return io.BytesIO(picture)
    if isinstance(picture, Image.Image):
        return picture
    file = getattr(picture, "file", picture)  # A web framework's upload wraps one.
    seekable = not getattr(file, "closed", False) and hasattr(file, "seekable") and file.seekable()
    return file if seekable else in_memory(file)


def _snapshots(pictures: Iterable[Any]) -> Iterator[Any]:
    """Copies each item, since a generator may close its file or reuse its buffer for the next."""
    for picture in map(_rereadable, pictures):
        if hasattr(picture, "read"):
            yield in_memory(picture)
        else:
            yield picture.copy() if isinstance(picture, Image.Image) else copy.copy(picture)


def _unstacked(array: np.ndarray, count: int | None, bands: int | None) -> np.ndarray:
    """Returns the array with its first axis counting the pictures."""
    first, *_, last = array.shape
    if array.ndim == 2:
        if count not in (None, 1) or _is_flat_rows(array):
            raise ValueError(
                f"images has shape {array.shape}, which looks like a row of pixels for each image; "
                "reshape it to [N, H, W], or give one image as [image]"
            )
        return array[None]
    if array.ndim == 3 and first != count:
        if last <= _CHANNELS < first and last != count:
            return array[None]
        if first <= _CHANNELS and count == 1:
            return array[None]
        if first == bands != 1:
            raise ValueError(
                f"images has shape {array.shape}, which may be {first} grey images or one with its "
                "channels first; give a list of images, or one as [image]"
            )
    if last == count != first:
        return np.moveaxis(array, -1, 0)
    if array.ndim == 3 and count in (None, last) and _is_rougher(array, 2):
        raise ValueError(
            f"images has shape {array.shape}, and its last axis seems to count the images; give "
            "np.moveaxis(images, -1, 0), or list(images) if the first one does"
        )
    return array


def _is_flat_rows(array: np.ndarray) -> bool:
    """Whether each row is a picture. A photo of shelves is rough too, but less so for its shape."""
    if not _is_rougher(array, 0):
        return False
    columns = array[:, :: array.shape[1] // 64 + 1].astype(np.float64)
    unrelated = np.mean(np.diff(columns, axis=0) ** 2) > columns.var() / 3
    return bool(unrelated) or max(array.shape) > 2 * min(array.shape)


def _is_rougher(array: np.ndarray, axis: int) -> bool:
    """Whether values jump along this axis far more than along any other."""
    if array.dtype.kind not in "biuf" or min(array.shape) < 2:
        return False
    steps = []
    for along in range(array.ndim):
        lines = np.moveaxis(array, along, 0)
        few = (slice(None, None, max(1, length // 16)) for length in lines.shape[1:])
        with np.errstate(all="ignore"):  # NaN is reported later, with its image.
            steps.append(np.mean(np.diff(lines[:256, *few].astype(np.float64), axis=0) ** 2))
    return bool(steps.pop(axis) > _ROUGHER * max(steps))


def _channels_last(image: np.ndarray) -> np.ndarray:
    first = image.ndim == 3 and image.shape[0] <= _CHANNELS < image.shape[2]
    return np.moveaxis(image, 0, 2) if first else image


def _has_alpha(image: np.ndarray) -> bool:
    """Whether a fourth band is nearly all opaque or clear, as no sensor's is."""
    if image.ndim != 3 or image.shape[2] != 4 or not image.size:
        return False
    alpha = image[..., 3]
    return bool(np.mean((alpha == alpha.max()) | (alpha == 0)) > 0.9)


def _checked(picture: np.ndarray) -> np.ndarray:
    if picture.dtype.name == "bfloat16":
        picture = picture.astype(np.float32)
    if picture.dtype.kind not in "biuf":
        kind = picture.dtype if picture.ndim else type(picture.item()).__name__
        raise UnusableImageError(f"it must hold real numbers, not {kind}")
    image = _channels_last(picture)
    if (
        image.ndim not in (2, 3)
        or not image.size
        or (min(image.shape[:2]) <= _CHANNELS and max(image.shape[:2]) > 16)
        or (image.ndim == 3 and _CHANNELS < image.shape[2] >= image.shape[0])
    ):
        raise UnusableImageError(
            f"it has shape {picture.shape}, but an image is [H, W] or [H, W, bands], and a stack "
            "of them [N, H, W] or [N, H, W, bands]"
        )
    if image.dtype.kind == "f" and not np.isfinite(image).all():
        raise UnusableImageError("it has NaN or infinite pixels")
    return image
