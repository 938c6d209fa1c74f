"""Users' arrays, checked and brought to the one form that recipes see."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, Real

from fkjax import forking
from fkjax.io import limits
from fkjax.io.pixels import resize
from fkjax.kernels.regions import Size
from fkjax.numerics import as_float
from fkjax.tracing import AnyArray, namespace, take, traced

MAX_BANDS = 32
_OUTLIERS = 1000  # One pixel in this many, at each end, may be hot or dead.
_LARGEST = 1e15  # Sums of the squares of larger values would overflow float32.


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Faces:
    """Images with each band stretched to 0..255, and the user's arrays for them, by name."""

    images: Any  # [images, height, width, bands], in NumPy unless traced.
    arrays: dict[str, Any] = dataclasses.field(default_factory=dict)  # Each a map.

    def __len__(self) -> int:
        return len(self.images)

    def take(self, rows: Any) -> "Faces":
        """Returns some of the faces."""
        return take(self, rows)

    def mirrored(self) -> "Faces":
        """Returns the faces and their arrays, left for right."""
        return take(self, np.s_[:, :, ::-1])


def _real(values: Any, name: str) -> Any:
    if traced(values):
        return as_float(values)
    array = np.asarray(values)
    if array.dtype.kind not in "biuf" and array.dtype.name != "bfloat16":
        raise ValueError(f"{name} must hold real numbers, not {array.dtype}")
    array = array.astype(np.float64)
    if not np.isfinite(array).all():
        raise ValueError(f"{name} has NaN or infinite values; repair or remove it")
    return array


def as_map(values: Any, name: str, images: int) -> Float[AnyArray, "images height width channels"]:
    """Returns a user's vectors or maps as float32 maps."""
    array = _real(values, name)
    if not traced(array) and np.abs(array).max(initial=0) > _LARGEST:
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


def _stretched(pixels: Any, size: Size) -> Real[AnyArray, "height width bands"]:
    """Resizes one image, and spreads each band over the whole numbers from 0 to 255."""
    xp = namespace(pixels)
    # To 0..1 first: float32 would lose a narrow range far from zero.
    low, high = pixels.min((0, 1), keepdims=True), pixels.max((0, 1), keepdims=True)
    pixels = (pixels - low) / xp.where(high > low, high - low, 1)
    shape = *size, pixels.shape[2]
    # Both are antialiased bicubic. Pillow's compiles nothing for each size of image.
    pixels = jax.image.resize(pixels, shape, "cubic") if xp is jnp else resize(pixels, size)
    flat = pixels.reshape(size[0] * size[1], -1).T
    spare = flat.shape[1] // _OUTLIERS
    low, high = xp.sort(flat, axis=1)[:, np.array([spare, -1 - spare])].T[..., None]
    levels = xp.clip((flat - low) * (255 / xp.maximum(high - low, 1e-6)), 0, 255).T.reshape(shape)
    if xp is np:
        return np.rint(levels).astype(np.uint8)
    return levels + jax.lax.stop_gradient(jnp.rint(levels) - levels)  # Gradients pass the rounding.


def _is_prepared(image: Any, size: Size) -> bool:
    """Whether `_stretched` would change nothing, as for the images that a study has prepared."""
    if not isinstance(image, np.ndarray) or (image.dtype, image.shape) != (np.uint8, (*size, 1)):
        return False
    return all(np.count_nonzero(image == end) > image.size // _OUTLIERS for end in (0, 255))


def _prepare_image(image: Any, index: int, size: Size) -> Any:
    if _is_prepared(image, size):
        return image
    limits.check_image(np.shape(image), f"images[{index}]")
    pixels = _real(image, f"images[{index}]")
    # One colour image without its leading axis would pass for many images, three pixels wide.
    sliver = pixels.ndim == 2 and pixels.shape[1] <= 4 and pixels.shape[0] > 16
    pixels = pixels[..., None] if pixels.ndim == 2 else pixels
    if sliver or pixels.ndim != 3 or 0 in pixels.shape or pixels.shape[2] > MAX_BANDS:
        raise ValueError(
            f"images must be [N, H, W] or [N, H, W, bands] with at most {MAX_BANDS} bands, but "
            f"images[{index}] has shape {np.shape(image)}; pass a single image as image[None]"
        )
    return _stretched(pixels, size)


def prepare(images: Any, size: Size, arrays: Mapping[str, Any], first: int = 0) -> Faces:
    """Resizes each image and stretches it to eight bits, so its dtype and range do not matter.

    Args:
        images: an array or a list of images, each [height, width] or [height, width, bands]. They
            come back as uint8, or as floats if they are traced.
        size: rows and columns to resize to.
        arrays: by name, vectors [images, D] or maps [images, height, width(, channels)].
        first: the index of the first image, for error messages.
    """
    forking.check()
    if not isinstance(images, Iterator) and traced(images):
        levels = jax.vmap(functools.partial(_prepare_image, index=0, size=size))(as_float(images))
    else:
        images = np.asarray(images) if isinstance(images, jax.Array) else images
        prepared = [_prepare_image(image, index, size) for index, image in enumerate(images, first)]
        if len({image.shape for image in prepared}) > 1:
            raise ValueError("images mixes grey and multi-band images; give all the same bands")
        levels = np.stack(prepared) if prepared else np.zeros((0, *size, 1), np.uint8)
    return Faces(levels, {name: as_map(a, name, len(levels)) for name, a in arrays.items()})


def numbered(labels: Any, images: int) -> np.ndarray:
    """Returns each label's place among the distinct labels, sorted."""
    if traced(labels):
        raise ValueError(
            "labels fix every shape, so they cannot be traced; close over them, and do not pass "
            "them through jit or vmap"
        )
    given = np.asarray(labels)
    if given.shape != (images,):
        raise ValueError(f"labels must hold one label for each of {images} images: {given.shape}")
    if given.dtype.kind == "f" or (given.dtype.kind == "i" and (given < 0).any()):
        raise ValueError("labels must be names, or integers from 0; leave out images with no label")
    classes, numbers = np.unique(given, return_inverse=True)
    if len(classes) < 2:
        raise ValueError(f"labels must name at least two people, but name {len(classes)}")
    return numbers.astype(np.int32)


def named_arrays(embeddings: Any, arrays: Mapping[str, Any] | None) -> dict[str, Any]:
    """Returns the user's arrays by name, the embeddings among them."""
    return {**(arrays or {}), **({} if embeddings is None else {"embeddings": embeddings})}
