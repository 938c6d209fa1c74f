"""Users' arrays, checked and brought to the one form that recipes see."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from fkjax.io.pixels import resize

MAX_BANDS = 32
_OUTLIERS = 1000  # One pixel in this many, at each end, may be hot or dead.
_LARGEST = 1e15  # Sums of the squares of larger values would overflow float32.


@dataclasses.dataclass(frozen=True, eq=False)
class Faces:
    """Images, the user's arrays that go with them, and the maps computed so far.

    Attributes:
        images: uint8 [images, height, width, bands], each band stretched to 0..255. Registered or
            jittered images are float32.
        arrays: by name, float32 [images, height, width, channels].
    """

    images: np.ndarray
    arrays: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)
    _maps: dict[Any, jax.Array] = dataclasses.field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.images)

    def like(self, images: np.ndarray, arrays: Mapping[str, np.ndarray]) -> "Faces":
        """Returns other faces, whose maps are computed as these faces' are."""
        return Faces(images, arrays)

    def take(self, rows: np.ndarray | slice) -> "Faces":
        """Returns some of the faces."""
        return self.like(self.images[rows], {name: a[rows] for name, a in self.arrays.items()})

    def map(self, kind: Callable[["Faces"], jax.Array], *, mirror: bool = False) -> jax.Array:
        """Returns a map [images, height, width, channels], computed only once."""
        if (kind, mirror) not in self._maps:
            self._maps[kind, mirror] = self._compute(kind, mirror)
        return self._maps[kind, mirror]

    def _compute(self, kind: Callable[["Faces"], jax.Array], mirror: bool) -> jax.Array:
        across = slice(None, None, -1 if mirror else 1)
        arrays = {name: array[:, :, across] for name, array in self.arrays.items()}
        return kind(Faces(self.images[:, :, across], arrays))

    @functools.cached_property
    def roughness(self) -> np.ndarray:
        """The share [images] of each image's variance that lies within blocks of 8x8 pixels.

        It is near one for noise, and near zero for a blank or a smooth ramp.
        """
        rows, columns = (np.arange(0, n, 8) for n in self.images.shape[1:3])
        ones = np.ones(self.images.shape[1:], np.int32)
        areas = np.add.reduceat(np.add.reduceat(ones, rows), columns, 1)
        shares = np.zeros(len(self))
        for index, image in enumerate(self.images):
            centred = image - image.mean((0, 1))
            blocks = np.add.reduceat(np.add.reduceat(centred, rows), columns, 1)
            total = np.vdot(centred, centred)
            shares[index] = 1 - (blocks**2 / areas).sum() / total if total else 0
        return shares

    def resemble(self, gallery: "Faces") -> np.ndarray:
        """Returns bool [images]: False for a blank, and for noise, unless the gallery is so too."""
        low, high = np.quantile(gallery.roughness, [0.02, 0.98])
        return (self.roughness > low / 4) & (1 - self.roughness >= (1 - high) / 2)


@dataclasses.dataclass(frozen=True, eq=False)
class Gallery:
    """Training faces with labels [images] in 0..classes-1; every class has an image.

    `searches` remembers selections, so that recipes which differ only afterwards share them.
    """

    faces: Faces
    labels: np.ndarray
    searches: dict[Any, Any] = dataclasses.field(default_factory=dict, init=False, repr=False)

    @property
    def classes(self) -> int:
        """The number of people."""
        return int(self.labels.max()) + 1

    def take(self, rows: np.ndarray) -> "Gallery":
        """Returns some of the images, with the people who remain numbered anew in order."""
        return Gallery(self.faces.take(rows), np.unique(self.labels[rows], return_inverse=True)[1])


def _real(values: ArrayLike, name: str) -> np.ndarray:
    array = np.asarray(values)
    if array.dtype.kind not in "biuf" and array.dtype.name != "bfloat16":
        raise ValueError(f"{name} must hold real numbers, not {array.dtype}")
    array = array.astype(np.float64)
    if not np.isfinite(array).all():
        raise ValueError(f"{name} has NaN or infinite values; repair or remove it")
    return array


def as_map(values: ArrayLike, name: str, images: int) -> np.ndarray:
    """Returns a user's vectors or maps as float32 [images, height, width, channels]."""
    array = _real(values, name)
    if np.abs(array).max(initial=0) > _LARGEST:
        raise ValueError(f"{name} has values past {_LARGEST:g}; scale it down")
    array = array.astype(np.float32)
    if not 2 <= array.ndim <= 4 or len(array) != images or 0 in array.shape[1:]:
        raise ValueError(
            f"{name} must be [N, D] or [N, H, W(, channels)] with a row for each of the "
            f"{images} images, not {array.shape}"
        )
    return (
        array[:, None, None] if array.ndim == 2 else array[..., None] if array.ndim == 3 else array
    )


def _prepare_image(image: ArrayLike, index: int, size: tuple[int, int]) -> np.ndarray:
    pixels = _real(image, f"images[{index}]")
    # One colour image without its leading axis would pass for many images, three pixels wide.
    sliver = pixels.ndim == 2 and pixels.shape[1] <= 4 and pixels.shape[0] > 16
    pixels = pixels[..., None] if pixels.ndim == 2 else pixels
    if sliver or pixels.ndim != 3 or 0 in pixels.shape or pixels.shape[2] > MAX_BANDS:
        raise ValueError(
            f"images must be [N, H, W] or [N, H, W, bands] with at most {MAX_BANDS} bands, but "
            f"images[{index}] has shape {np.shape(image)}; pass a single image as image[None]"
        )
    low = pixels.min((0, 1))  # To 0..1 first: float32 would lose a narrow range far from zero.
    pixels = (pixels - low) / np.maximum(pixels.max((0, 1)) - low, np.finfo(float).tiny)
    flat = resize(pixels, size).reshape(size[0] * size[1], -1).T
    spare = flat.shape[1] // _OUTLIERS
    low, high = np.sort(flat, axis=1)[:, [spare, -1 - spare]].T[..., None]
    levels = np.clip((flat - low) * (255 / np.maximum(high - low, 1e-6)), 0, 255)
    return np.rint(levels).astype(np.uint8).T.reshape(*size, -1)


def count_images(images: Any) -> int:
    """Returns the number of images, or raises if `images` is no array or list."""
    indexable = hasattr(images, "__len__") and hasattr(images, "__getitem__")
    if isinstance(images, str | bytes | Mapping) or not indexable or getattr(images, "ndim", 1) < 1:
        raise ValueError(
            f"images must be an array or a list of images, not {type(images).__name__}; "
            "fkjax.load_dataset reads files"
        )
    return len(images)


def prepare(
    images: Any, size: tuple[int, int], arrays: Mapping[str, ArrayLike], first: int = 0
) -> Faces:
    """Resizes each image and stretches it to eight bits, so its dtype and range do not matter.

    Args:
        images: an array or a list of images, each [height, width] or [height, width, bands].
        size: rows and columns to resize to.
        arrays: by name, vectors [images, D] or maps [images, height, width(, channels)].
        first: the index of the first image, for error messages.
    """
    images = np.asarray(images) if isinstance(images, jax.Array) else images
    prepared = [_prepare_image(image, index, size) for index, image in enumerate(images, first)]
    if len({image.shape for image in prepared}) > 1:
        raise ValueError("images mixes grey and multi-band images; give all the same bands")
    maps = {name: as_map(values, name, len(prepared)) for name, values in arrays.items()}
    return Faces(np.stack(prepared) if prepared else np.zeros((0, *size, 1), np.uint8), maps)
