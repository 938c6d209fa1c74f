"""From an image file to its pixels."""

import bz2
import contextlib
import io
import math
import os
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import IO, NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps

from fkjax.io import formats, limits

ImageSource = str | os.PathLike[str] | IO[bytes] | Image.Image

_REDUCTION = 4  # A scale at which JPEG decodes directly. It leaves at least 5 megapixels.
_PHONE_FORMATS = ("JPEG", "MPO", "HEIF", None)  # None is an image made in memory.


class UnusableImageError(ValueError):
    """One file gives no image. The message is the reason."""


class _UnreadableError(UnusableImageError):
    """The file may be no picture at all."""


class Decoded(NamedTuple):
    """An image's pixels, and how many times shorter its sides became on decoding."""

    pixels: np.ndarray
    reduction: int = 1


def reduced_coordinates(coordinates: tuple[float, ...], reduction: int) -> tuple[float, ...]:
    """Returns where points lie in a copy whose sides are `reduction` times shorter."""
    return tuple((value - (reduction - 1) / 2) / reduction for value in coordinates)


def without_extension(name: str) -> str:
    """Drops `.bz2` and an image extension, but not the `.happy` of `subject01.happy`."""
    if name.lower().endswith(".bz2"):
        name = name[:-4]
    suffix = PurePath(name).suffix
    return name.removesuffix(suffix) if suffix.lower() in formats.extensions() else name


def is_image(file: Path) -> bool:
    """Whether a file is meant to be an image, by its extension or else by its first bytes."""
    if PurePath(file.name.lower().removesuffix(".bz2")).suffix in formats.extensions():
        return True
    try:
        with _opened(file):
            return True
    except UnusableImageError as error:
        return not isinstance(error, _UnreadableError)


def stored_size(file: Path) -> tuple[int, int] | None:
    """Returns the rows and columns that a file decodes to, if its header is readable."""
    try:
        with _opened(file) as image:
            reduction = _reduction(image)
            return math.ceil(image.height / reduction), math.ceil(image.width / reduction)
    except UnusableImageError:
        return None


def read_image(source: ImageSource, *, colour: bool = False) -> Decoded:
    """Returns upright pixels in their own range: [H, W], or [H, W, 3] with `colour`.

    A photo of more than `limits.MAX_PIXELS` is reduced. A caller's PIL image or open file is left
    as it was. Raises `UnusableImageError`.
    """
    with _opened(source) as image:
        negative = getattr(image, "tag_v2", {}).get(ExifTags.Base.PhotometricInterpretation) == 0
        reduction = _reduction(image)
        if image is source:
            image = image.reduce(reduction) if reduction > 1 else image.copy()
        elif reduction > 1:
            small = image.width // reduction, image.height // reduction
            # For HEIC, `draft` would pick an embedded thumbnail.
            if image.format == "HEIF" or not image.draft(None, small):
                image = image.reduce(reduction)
        ImageOps.exif_transpose(image, in_place=True)
        pixels = _pixels(image, colour)
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise UnusableImageError("it has NaN or infinite pixels")
    if negative and pixels.itemsize > 1:  # Pillow undoes TIFF's WhiteIsZero only up to 8 bits.
        pixels = pixels.max() - pixels if pixels.dtype.kind == "f" else ~pixels
    return Decoded(pixels, reduction)


def _reduction(image: Image.Image) -> int:
    pixels = image.width * image.height
    if pixels <= limits.MAX_PIXELS:
        return 1
    if pixels <= limits.MAX_PHOTO_PIXELS and image.format in _PHONE_FORMATS:
        return _REDUCTION
    raise Image.DecompressionBombError


def _pixels(image: Image.Image, colour: bool) -> np.ndarray:
    if image.mode.startswith(("I", "F")):  # `convert` would clip these to 8 bits.
        deep = np.asarray(image)
        deep = deep.astype(deep.dtype.newbyteorder("="))
        return np.stack([deep] * 3, axis=2) if colour else deep
    if image.has_transparency_data:  # What lies under a transparent pixel is arbitrary.
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    if image.mode not in (("RGB",) if colour else ("RGB", "L")):
        image = image.convert("RGB")
    return np.asarray(image if colour else image.convert("L"))


@contextlib.contextmanager
def _opened(source: ImageSource) -> Iterator[Image.Image]:
    """Opens an image, and turns any failure to decode it into an `UnusableImageError`."""
    try:
        if isinstance(source, Image.Image):
            if tags := getattr(source, "tag_v2", None):
                formats.check_tiff(tags, str(getattr(source, "filename", "")))
            yield source
        else:
            with _stream(source) as stream:
                yield formats.open_image(stream, str(getattr(source, "name", source)))
    except UnusableImageError:
        raise
    except formats.UndecodableError as error:
        raise UnusableImageError(str(error)) from None
    except Image.DecompressionBombError:
        raise UnusableImageError(
            f"it is over the limit of {limits.MAX_PIXELS:,} pixels ({limits.MAX_PHOTO_PIXELS:,} "
            "for JPEG and HEIC); save a smaller copy"
        ) from None
    except Image.UnidentifiedImageError:
        raise _UnreadableError("damaged, or in a format that Pillow cannot read") from None
    except Exception as error:  # Pillow's decoders raise a dozen unrelated types.
        raise _UnreadableError(f"damaged or unreadable ({error})") from error


@contextlib.contextmanager
def _stream(source: str | os.PathLike[str] | IO[bytes]) -> Iterator[IO[bytes]]:
    """Yields the decompressed content. Pillow gets no caller's file, as it might close it."""
    with contextlib.ExitStack() as stack:
        if not isinstance(source, str | os.PathLike):
            stream = in_memory(source)
        elif Path(source).is_file():
            stream = stack.enter_context(Path(source).open("rb"))
        else:
            raise _UnreadableError("no such file")
        compressed = stream.read(3) == b"BZh"
        stream.seek(0)
        # Pillow reads no more than a file's size on disk, so it must not see the compressed one.
        yield in_memory(bz2.BZ2File(stream), limits.MAX_BZ2_BYTES) if compressed else stream


def in_memory(stream: IO[bytes], limit: int | None = None) -> IO[bytes]:
    """Copies all of an open file, up to an upload's limit, and leaves its position as it was."""
    content, limit = io.BytesIO(), limit or limits.MAX_UPLOAD_BYTES
    if isinstance(stream, io.TextIOBase) or getattr(stream, "closed", False):
        raise UnusableImageError('the file is closed or open as text; open it with "rb"')
    with contextlib.ExitStack() as stack:
        if hasattr(stream, "seekable") and stream.seekable():
            stack.callback(stream.seek, stream.tell())
            stream.seek(0)
        while chunk := stream.read(2**20):
            content.write(chunk)
            if content.tell() > limit:
                raise _UnreadableError(
                    f"the content is over the limit of {limit >> 20} MiB; give it as a plain file"
                )
    if not content.tell():
        raise _UnreadableError("the file is empty, or a stream that was already read")
    content.seek(0)
    return content
