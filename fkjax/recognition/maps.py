"""The maps that a recipe can look at. Each turns `Faces` into [images, height, width, channels].

A map of a multi-band image holds every band's channels side by side.

>>> import fkjax
>>> fkjax.maps.Band(fkjax.maps.Ridges(), 1).name
'ridges, band 1'
"""

import dataclasses
import functools
import threading
from collections.abc import Callable
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from fkjax.images import descriptors, normalise, pyramid, wavelets
from fkjax.images.phase_congruency import phase_congruency
from fkjax.recognition.faces import Faces, as_map, prepare
from fkjax.savable import savable
from fkjax.tracing import AnyArray, traced

MapArray = Float[AnyArray, "images _height _width _channels"]

_ONE_CALL = threading.RLock()  # A user's function may hold a network that threads cannot share.


class Map(Protocol):
    """A hashable, pure callable that treats each image on its own.

    It may have a `prior`: how firmly learned weights are held to the recipe's, if not as usual.
    It may have `mirror`: the order of one band's channels in which its cells, read from right to
    left, are the map of the mirror image. That map then costs nothing.
    It may have a `width`: how widely strangers' cosines spread, if not as a vector's do.
    """

    @property
    def name(self) -> str:
        """A short name for tables and plots."""

    def __call__(self, faces: Faces) -> MapArray:
        """Returns the map of faces whose images are floats."""


@functools.partial(jax.jit, static_argnums=0)
def _of_bands(function: Callable[[Any], jax.Array], images: jax.Array) -> MapArray:
    """Applies `function`, [N, H, W] -> [N, h, w, channels], to every band."""
    count, height, width, bands = images.shape
    maps = function(jnp.moveaxis(images, 3, 1).reshape(-1, height, width))
    maps = jnp.moveaxis(maps.reshape(count, bands, *maps.shape[1:]), 1, 3)
    return maps.reshape(*maps.shape[:3], bands * maps.shape[4])


@savable
@dataclasses.dataclass(frozen=True)
class Intensity:
    """Masked, equalised and normalised pixels at level 1 (a quarter size), 2 or 3 (full size)."""

    level: int = 3
    mask: bool = True
    equalise: bool = True

    def __post_init__(self) -> None:
        if self.level not in (1, 2, 3):
            raise ValueError(f"level must be 1, 2 or 3, got {self.level}")

    @property
    def name(self) -> str:
        return f"intensity level {self.level}"

    def _compute(self, images: jax.Array) -> jax.Array:
        mask = normalise.oval_mask((images.shape[1], images.shape[2])) if self.mask else None
        images = normalise.equalise(images, mask) if self.equalise else images
        levels = pyramid.gaussian_pyramid(normalise.normalise(images, mask))
        return levels[self.level - 1][..., None]

    @functools.partial(jax.jit, static_argnums=0)
    def __call__(self, faces: Faces) -> MapArray:
        return _of_bands(self._compute, faces.images)


@savable
@dataclasses.dataclass(frozen=True)
class Gradients:
    """Gradient orientations in cells of six pixels."""

    name = "gradients"
    mirror = (4, 3, 2, 1, 0, 7, 6, 5)  # Left and right change places.

    def __call__(self, faces: Faces) -> MapArray:
        return _of_bands(descriptors.gradient_orientations, faces.images)


@savable
@dataclasses.dataclass(frozen=True)
class Ridges:
    """Second derivatives in cells of six pixels."""

    name = "ridges"
    width = 1.0
    mirror = (0, 3, 2, 1, 4, 7, 6, 5)  # The diagonals change places.

    def __call__(self, faces: Faces) -> MapArray:
        return _of_bands(descriptors.ridges, faces.images)


@savable
@dataclasses.dataclass(frozen=True)
class SignCodes:
    """Histograms of the derivatives' signs in cells of six pixels."""

    name = "sign codes"
    width = 1.0
    mirror = tuple(code ^ 0b10001 for code in range(32))  # The signs of x and of xy change.

    def __call__(self, faces: Faces) -> MapArray:
        return _of_bands(descriptors.sign_codes, faces.images)


@savable
@dataclasses.dataclass(frozen=True)
class Gabor:
    """Log-Gabor magnitudes in cells of six pixels."""

    name = "Gabor magnitudes"
    width = 1.0
    mirror = tuple(scale + -turn % 8 for scale in (0, 8) for turn in range(8))

    def __call__(self, faces: Faces) -> MapArray:
        return _of_bands(descriptors.gabor_magnitudes, faces.images)


@savable
@dataclasses.dataclass(frozen=True)
class PhaseCongruency:
    """Phase congruency of six orientations in cells of `pool` pixels, or in one channel if 1."""

    pool: int = 4
    name = "phase congruency"

    def _compute(self, images: jax.Array) -> jax.Array:
        if self.pool == 1:
            return phase_congruency(images)[..., None]
        channels = jnp.moveaxis(phase_congruency(images, pooled=False), 3, 1)
        return jnp.moveaxis(pyramid.pool(channels, sigma=self.pool / 2, step=self.pool), 1, 3)

    @functools.partial(jax.jit, static_argnums=0)
    def __call__(self, faces: Faces) -> MapArray:
        return _of_bands(self._compute, faces.images)


@savable
@dataclasses.dataclass(frozen=True)
class Function:
    """Your own function of float32 images in 0..255, [N, H, W] or [N, H, W, bands].

    It treats each image on its own, and returns vectors [N, D] or maps [N, height, width(,
    channels)]. It may be NumPy: under `jit` it is then a host callback, and has no gradient.
    """

    function: Callable[[Any], Any]

    @property
    def name(self) -> str:
        return getattr(self.function, "__name__", "function")

    def _compute(self, images: Any) -> MapArray:
        images = images if traced(images) else np.array(images)  # Its own, to change if it likes.
        with _ONE_CALL:
            values = self.function(images[..., 0] if images.shape[3] == 1 else images)
        return as_map(values, f"the result of {self.name}", len(images))

    def __call__(self, faces: Faces) -> MapArray:
        try:
            return self._compute(faces.images)
        except Exception:  # NumPy, Pillow and OpenCV each refuse a tracer in a way of their own.
            if not traced(faces.images):
                raise
        noise = np.random.default_rng(0).uniform(0, 255, faces.images.shape).astype(np.float32)
        with jax.ensure_compile_time_eval():
            result = jax.ShapeDtypeStruct(self._compute(noise).shape, np.float32)
        return jax.pure_callback(self._compute, result, faces.images, vmap_method="sequential")


@savable
@dataclasses.dataclass(frozen=True)
class Given:
    """The array passed under this name in `arrays=`, or "embeddings"."""

    name: str
    prior = 0.5  # A tenth of the usual: it may be worth far more than the pixels, or nothing.

    def __call__(self, faces: Faces) -> MapArray:
        if self.name not in faces.arrays:
            raise ValueError(f"the recipe needs arrays={{{self.name!r}: ...}}, which is missing")
        return faces.arrays[self.name]


def _bands(faces: Faces, needed: int) -> AnyArray:
    if faces.images.shape[3] < needed:
        raise ValueError(
            f"the recipe needs images with {needed} bands, but these have {faces.images.shape[3]}"
        )
    return faces.images


@savable
@dataclasses.dataclass(frozen=True)
class Band:
    """A map of one band, counted from 0."""

    map: Map
    band: int

    @property
    def name(self) -> str:
        return f"{self.map.name}, band {self.band}"

    @property
    def width(self) -> float | None:
        return getattr(self.map, "width", None)

    @property
    def mirror(self) -> tuple[int, ...] | None:
        return getattr(self.map, "mirror", None)

    def __call__(self, faces: Faces) -> MapArray:
        images = _bands(faces, self.band + 1)[..., self.band : self.band + 1]
        return self.map(Faces(images, faces.arrays))


@savable
@dataclasses.dataclass(frozen=True)
class Fused:
    """A map of the wavelet fusion of the first two bands."""

    map: Map

    @property
    def name(self) -> str:
        return f"{self.map.name}, fused"

    def __call__(self, faces: Faces) -> MapArray:
        images = _bands(faces, 2)
        _, height, width, _ = images.shape
        fused = prepare(wavelets.fuse(images[..., 0], images[..., 1]), (height, width), {})
        return self.map(Faces(fused.images.astype(images.dtype), faces.arrays))
