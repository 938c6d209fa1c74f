"""From an image file to its pixels."""

import bz2
import contextlib
import functools
import io
import os
import warnings
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import IO, NamedTuple

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from fkjax.io import limits

ImageSource = str | os.PathLike[str] | IO[bytes] | Image.Image

# Pillow knows these but needs an outside program or handler for their pixels.
_NOT_PICTURES = {"BUFR", "EPS", "GRIB", "HDF5", "MPEG", "WMF"}
# Photos that Pillow cannot read must be named, not skipped as non-images.
_OTHER_PHOTOS = {".heic", ".heif", ".jxl", ".cr2", ".cr3", ".nef", ".arw", ".dng"}


class UnusableImageError(ValueError):
    """One file gives no image. The message is the reason."""


class Decoded(NamedTuple):
    """An image's pixels, and how many times shorter its sides became on decoding."""

    pixels: np.ndarray
    reduction: int = 1

    def place(self, coordinates: tuple[float, ...] | None) -> tuple[float, ...] | None:
        """Converts coordinates in the full upright photo to those of `pixels`."""
        if coordinates is None or self.reduction == 1:
            return coordinates
        return tuple((value + 0.5) / self.reduction - 0.5 for value in coordinates)


def without_extension(name: str) -> str:
    """Drops `.bz2` and an image extension, but not the `.happy` of `subject01.happy`."""
    if name.lower().endswith(".bz2"):
        name = name[:-4]
    suffix = PurePath(name).suffix
    return name.removesuffix(suffix) if suffix.lower() in _extensions() else name


def is_image(file: Path) -> bool:
    """Whether a file is meant to be an image, by its extension or else by its first bytes."""
    if PurePath(file.name.lower().removesuffix(".bz2")).suffix in _extensions():
        return True
    return stored_size(file) is not None


def stored_size(file: Path) -> tuple[int, int] | None:
    """Returns the rows and columns in a file's header, or None if it has no readable one."""
    try:
        with _opened(file) as image:
            return image.height, image.width
    except UnusableImageError:
        return None


def read_image(source: ImageSource, *, colour: bool = False) -> Decoded:
    """Returns upright pixels in their own range: [H, W], or [H, W, 3] with `colour`.

    A caller's PIL image or open file is left as it was. Raises `UnusableImageError`.
    """
    with _opened(source) as image:
        if image.width * image.height > limits.MAX_PIXELS:
            raise Image.DecompressionBombError
        pixels = _pixels(ImageOps.exif_transpose(image), colour)
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise UnusableImageError("it has NaN or infinite pixels")
    return Decoded(pixels)


def _pixels(image: Image.Image, colour: bool) -> np.ndarray:
    if image.mode.startswith(("I", "F")):  # `convert` would clip these to 8 bits.
        deep = np.asarray(image)
        deep = deep.astype(deep.dtype.newbyteorder("="))
        return np.stack([deep] * 3, axis=2) if colour else deep
    if image.has_transparency_data:  # What lies under a transparent pixel is arbitrary.
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    if colour or image.mode != "L":
        image = image.convert("RGB")
    return np.asarray(image if colour else image.convert("L"))


@contextlib.contextmanager
def _opened(source: ImageSource) -> Iterator[Image.Image]:
    """Opens an image, and turns any failure to decode it into an `UnusableImageError`."""
    if isinstance(source, str | os.PathLike) and not Path(source).is_file():
        raise UnusableImageError("no such file")
    try:
        if isinstance(source, Image.Image):
            yield source
            return
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            _stream(source) as stream,
            Image.open(stream, formats=_formats()) as image,
        ):
            yield image
    except Image.DecompressionBombError:
        raise UnusableImageError(
            f"it is over the limit of {limits.MAX_PIXELS:,} pixels; save a smaller copy"
        ) from None
    except UnidentifiedImageError:
        raise UnusableImageError("damaged, or in a format that Pillow cannot read") from None
    except Exception as error:  # Pillow's decoders raise a dozen unrelated types.
        raise UnusableImageError(f"damaged or unreadable ({error})") from error


def _stream(source: str | os.PathLike[str] | IO[bytes]) -> IO[bytes]:
    if isinstance(source, str | os.PathLike):
        file = Path(source)
        return bz2.open(file) if file.suffix.lower() == ".bz2" else file.open("rb")
    if not source.seekable():
        return io.BytesIO(source.read())
    position = source.tell()
    source.seek(0)
    content = source.read()
    source.seek(position)
    return io.BytesIO(content)


@functools.cache
def _formats() -> tuple[str, ...]:
    Image.init()
    return tuple(name for name in Image.ID if name not in _NOT_PICTURES)


@functools.cache
def _extensions() -> set[str]:
    known = Image.registered_extensions()
    return {suffix for suffix, name in known.items() if name in _formats()} | _OTHER_PHOTOS
