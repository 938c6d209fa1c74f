"""Tells picture formats apart, and opens those that can really be decoded."""

import functools
import threading
import warnings
from collections.abc import Mapping
from pathlib import PurePath
from typing import IO, Any

from PIL import ExifTags, Image

from fkjax.io import limits

_TAG = ExifTags.Base
_MOSAICS = (32803, 34892)  # TIFF's photometric codes for a sensor's own values.
_TIFF_HEADS = (b"II*\0", b"MM\0*")
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx")
_HEIF_EXTENSIONS = (".heic", ".heif", ".hif")
# Pillow knows these but needs an outside program or handler for their pixels.
_NOT_PICTURES = {"BUFR", "EPS", "GRIB", "HDF5", "MPEG", "WMF"}

_RAW = "camera raw"
_UNDECODABLE_EXTENSIONS = {
    _RAW: ".3fr .arw .cr2 .cr3 .crw .dcr .dng .erf .fff .gpr .iiq .kdc .mef .mos .mrw .nef .nrw "
    ".orf .pef .raf .raw .rw2 .rwl .sr2 .srf .srw .x3f",
    "JPEG XL": ".jxl",
    "JPEG XR": ".jxr .wdp",
    "JPEG-LS": ".jls",
    "BPG": ".bpg",
    "OpenEXR": ".exr",
    "DICOM": ".dcm",
    "GIMP": ".xcf",
}
_BY_EXTENSION = {
    suffix: kind for kind, text in _UNDECODABLE_EXTENSIONS.items() for suffix in text.split()
}
_SIGNATURES = (  # A format, an offset, and the bytes that may stand there.
    (_RAW, 0, (b"IIRO", b"IIRS", b"MMOR", b"IIU\0", b"FUJIFILMCCD", b"FOVb", b"\0MRM")),
    (_RAW, 0, (b"II*\0\x10\0\0\0CR\2", b"II\x1a\0\0\0HEAPCCDR")),
    (_RAW, 4, (b"ftypcrx ",)),
    ("JPEG XL", 0, (b"\xff\x0a", b"\0\0\0\x0cJXL ")),
    ("JPEG XR", 0, (b"II\xbc",)),
    ("JPEG-LS", 0, (b"\xff\xd8\xff\xf7",)),
    ("BPG", 0, (b"BPG\xfb",)),
    ("OpenEXR", 0, (b"v/1\x01",)),
    ("Radiance HDR", 0, (b"#?RADIANCE", b"#?RGBE")),
    ("DICOM", 128, (b"DICM",)),
    ("GIMP", 0, (b"gimp xcf",)),
)
_PILLOW_LIMIT = threading.Lock()


class UndecodableError(Exception):
    """A file is a picture, but of a kind that cannot be decoded."""

    def __init__(self, kind: str) -> None:
        super().__init__(f"it is a {kind} file, which fkjax cannot decode; export a JPEG or PNG")


@functools.cache
def extensions() -> set[str]:
    """Returns the extensions, in lower case, that pictures have, whether decodable or not."""
    known = {suffix for suffix, name in Image.registered_extensions().items() if name in _formats()}
    return {*known, ".mpo", *_HEIF_EXTENSIONS, *_BY_EXTENSION}


def open_image(stream: IO[bytes], name: str) -> Image.Image:
    """Reads a picture's header. The content decides; the name only speaks where that does not."""
    head = stream.read(132)
    stream.seek(0)
    for kind, offset, signatures in _SIGNATURES:
        if head.startswith(signatures, offset):
            raise UndecodableError(kind)
    if head[4:8] == b"ftyp" and any(b in head[8 : int.from_bytes(head[:4])] for b in _HEIF_BRANDS):
        from pillow_heif import HeifImageFile  # Only now, so that other formats pay nothing.

        return HeifImageFile(stream)
    if head.startswith(_TIFF_HEADS):
        tags = Image.Exif()
        tags.load_from_fp(stream)
        check_tiff(tags, name)
    try:
        return _open_with_our_limit(stream)
    except Image.UnidentifiedImageError:
        if named := _named_kind(name):
            raise UndecodableError(named) from None
        raise


def check_tiff(tags: Mapping[int, Any], name: str) -> None:
    """Refuses a TIFF whose first image, the one that Pillow would read, is not the photo."""
    preview = tags.get(_TAG.NewSubfileType, 0) & 1
    if (
        _named_kind(name) == _RAW
        or _TAG.DNGVersion in tags
        or tags.get(_TAG.PhotometricInterpretation) in _MOSAICS
        or (_TAG.SubIFDs in tags and (preview or _TAG.ImageWidth not in tags))
    ):
        raise UndecodableError(_RAW)
    if preview:
        raise UndecodableError(f"{_RAW} or thumbnail-first TIFF")


def _named_kind(name: str) -> str | None:
    return _BY_EXTENSION.get(PurePath(name).suffix.lower())


def _open_with_our_limit(stream: IO[bytes]) -> Image.Image:
    """Pillow's limit, which refuses 200 megapixels, is global: change it for the header alone."""
    with (
        _PILLOW_LIMIT,
        warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
    ):
        theirs, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, limits.MAX_PHOTO_PIXELS // 2
        try:
            return Image.open(stream, formats=_formats())
        finally:
            Image.MAX_IMAGE_PIXELS = theirs


@functools.cache
def _formats() -> tuple[str, ...]:
    Image.init()
    return tuple(name for name in Image.ID if name not in _NOT_PICTURES)
