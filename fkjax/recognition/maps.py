"""The maps that a recipe can look at. Each turns `Faces` into [images, height, width, channels].

A map of a multi-band image holds every band's channels side by side.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from fkjax.images import descriptors, normalise, pyramid, wavelets
from fkjax.images.phase_congruency import phase_congruency
from fkjax.parallel import map_images
from fkjax.recognition.faces import Faces, as_map, prepare
from fkjax.savable import savable


class Map(Protocol):
    """A hashable callable that treats each image on its own."""

    @property
    def name(self) -> str:
        """A short name for tables and plots."""

    def __call__(self, faces: Faces) -> jax.Array:
        """Returns [images, height, width, channels]."""


def _of_bands(function: Callable[[Any], jax.Array], faces: Faces) -> jax.Array:
    """Applies `function`, [N, H, W] -> [N, h, w, channels], to every band."""
    count, height, width, bands = faces.images.shape
    planes = np.moveaxis(faces.images, 3, 1).reshape(-1, height, width)
    maps = map_images(lambda chunk: function(chunk.astype(np.float32)), planes)
    maps = np.moveaxis(maps.reshape(count, bands, *maps.shape[1:]), 1, 3)
    return jax.device_put(maps.reshape(*maps.shape[:3], bands * maps.shape[4]))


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

    @functools.partial(jax.jit, static_argnums=0)
    def _compute(self, images: jax.Array) -> jax.Array:
        mask = normalise.oval_mask((images.shape[1], images.shape[2])) if self.mask else None
        images = normalise.equalise(images, mask) if self.equalise else images
        return pyramid.gaussian_pyramid(normalise.normalise(images, mask))[self.level - 1][
            ..., None
        ]

    def __call__(self, faces: Faces) -> jax.Array:
        return _of_bands(self._compute, faces)


@savable
@dataclasses.dataclass(frozen=True)
class Gradients:
    """Gradient orientations in cells of six pixels."""

    name = "gradients"

    def __call__(self, faces: Faces) -> jax.Array:
        return _of_bands(descriptors.gradient_orientations, faces)


@savable
@dataclasses.dataclass(frozen=True)
class Ridges:
    """Second derivatives in cells of six pixels."""

    name = "ridges"

    def __call__(self, faces: Faces) -> jax.Array:
        return _of_bands(descriptors.ridges, faces)


@savable
@dataclasses.dataclass(frozen=True)
class SignCodes:
    """Histograms of the derivatives' signs in cells of six pixels."""

    name = "sign codes"

    def __call__(self, faces: Faces) -> jax.Array:
        return _of_bands(descriptors.sign_codes, faces)


@savable
@dataclasses.dataclass(frozen=True)
class Gabor:
    """Log-Gabor magnitudes in cells of six pixels."""

    name = "Gabor magnitudes"

    def __call__(self, faces: Faces) -> jax.Array:
        return _of_bands(descriptors.gabor_magnitudes, faces)


@savable
@dataclasses.dataclass(frozen=True)
class PhaseCongruency:
    """Phase congruency of six orientations in cells of `pool` pixels, or in one channel if 1."""

    pool: int = 4
    name = "phase congruency"

    @functools.partial(jax.jit, static_argnums=0)
    def _compute(self, images: jax.Array) -> jax.Array:
        if self.pool == 1:
            return phase_congruency(images)[..., None]
        channels = jnp.moveaxis(phase_congruency(images, pooled=False), 3, 1)
        return jnp.moveaxis(pyramid.pool(channels, sigma=self.pool / 2, step=self.pool), 1, 3)

    def __call__(self, faces: Faces) -> jax.Array:
        return _of_bands(self._compute, faces)


@savable
@dataclasses.dataclass(frozen=True)
class Function:
    """Your own function of float32 images in 0..255, [N, H, W] or [N, H, W, bands].

    It returns vectors [N, D] or maps [N, height, width(, channels)].
    """

    function: Callable[[np.ndarray], ArrayLike]

    @property
    def name(self) -> str:
        return getattr(self.function, "__name__", "function")

    def __call__(self, faces: Faces) -> jax.Array:
        images = faces.images.astype(np.float32)
        values = self.function(images[..., 0] if images.shape[3] == 1 else images)
        return jax.device_put(as_map(values, f"the result of {self.name}", len(faces)))


@savable
@dataclasses.dataclass(frozen=True)
class Given:
    """The array passed under this name in `arrays=`, or "embeddings"."""

    name: str

    def __call__(self, faces: Faces) -> jax.Array:
        if self.name not in faces.arrays:
            raise ValueError(f"the recipe needs arrays={{{self.name!r}: ...}}, which is missing")
        return jax.device_put(faces.arrays[self.name])


def _bands(faces: Faces, needed: int) -> np.ndarray:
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

    def __call__(self, faces: Faces) -> jax.Array:
        return self.map(Faces(_bands(faces, self.band + 1)[..., [self.band]], faces.arrays))


@savable
@dataclasses.dataclass(frozen=True)
class Fused:
    """A map of the wavelet fusion of the first two bands."""

    map: Map

    @property
    def name(self) -> str:
        return f"{self.map.name}, fused"

    def __call__(self, faces: Faces) -> jax.Array:
        images = _bands(faces, 2)
        fused = map_images(wavelets.fuse, images[..., 0], images[..., 1])
        return self.map(Faces(prepare(fused, images.shape[1:3], {}).images, faces.arrays))
