"""The training rows: each image, its mirror image, and jittered copies of both."""

import dataclasses
from typing import NamedTuple

import jax
import numpy as np

from fkjax.images.jitter import shake, spoil
from fkjax.parallel import map_images
from fkjax.recognition.batches import Batch
from fkjax.recognition.faces import Faces
from fkjax.recognition.maps import Map
from fkjax.savable import savable

_ENOUGH = 1536  # More jittered copies than this teach nothing new, however large the gallery.


@savable
@dataclasses.dataclass(frozen=True)
class Jitter:
    """What else a recipe trains on.

    Attributes:
        mirror: each image mirrored too. Turn it off for objects that are not symmetric.
        copies: how many changed copies of each image, up to 1,536 in all.
        shift: a copy is shifted, scaled and turned by up to this many pixels.
        spoil: a copy is also partly covered, blurred or noised.
    """

    mirror: bool = False
    copies: int = 0
    shift: float = 0.0
    spoil: bool = False

    def __post_init__(self) -> None:
        if self.copies < 0 or not 0 <= self.shift < np.inf:
            raise ValueError(f"copies and shift cannot be negative: {self}")


class Rows(NamedTuple):
    """A batch's images, then their mirror images, then the copies, a round at a time."""

    batch: Batch
    jitter: Jitter

    @property
    def clean(self) -> int:
        """The number of rows before the copies."""
        return len(self.batch.images) * (1 + self.jitter.mirror)

    @property
    def labels(self) -> np.ndarray:
        """Each row's label, or -1 for padding. A copy has its image's, so they share a fold."""
        copies = min(self.jitter.copies * len(self.batch.images), _ENOUGH)
        return np.resize(self.batch.labels, self.clean + copies)

    def copies(self, faces: Faces) -> Faces | None:
        """Returns the copies, or None if there are none."""
        if not self.jitter.copies:
            return None
        rounds, places = np.divmod(np.arange(len(self.labels) - self.clean), len(self.batch.images))
        source, mirrored = (
            faces.take(self.batch.images[places]),
            self.jitter.mirror & (rounds % 2 == 1),
        )

        def flipped(values: np.ndarray) -> np.ndarray:
            return np.where(mirrored[:, None, None, None], values[:, :, ::-1], values)

        def change(images: np.ndarray, seeds: np.ndarray) -> jax.Array:
            moved = shake(images, seeds, pixels=self.jitter.shift)
            return spoil(moved, seeds) if self.jitter.spoil else moved

        # Seeds rise by one from round to round, so each image is spoilt in every way.
        seeds = (places * (4 * self.jitter.copies + 1) + rounds).astype(np.int32)
        images = map_images(change, flipped(source.images), seeds)
        return faces.like(images, {name: flipped(a) for name, a in source.arrays.items()})

    def map(self, faces: Faces, copies: Faces | None, kind: Map, rows: np.ndarray) -> np.ndarray:
        """Returns the map of some rows, given the gallery's `faces` and their `copies`."""
        count, plain = len(self.batch.images), np.asarray(faces.map(kind))
        result = plain[self.batch.images[rows % count]]
        if (mirrored := (rows >= count) & (rows < self.clean)).any():
            others = np.asarray(faces.map(kind, mirror=True))
            result[mirrored] = others[self.batch.images[rows[mirrored] - count]]
        if copies is not None and (late := rows >= self.clean).any():
            result[late] = np.asarray(copies.map(kind))[rows[late] - self.clean]
        return result
