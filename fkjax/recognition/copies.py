"""The training rows: each image, and its mirrored and warped copies."""

import dataclasses
from typing import NamedTuple

import jax
import numpy as np

from fkjax.images.jitter import warp
from fkjax.recognition.batches import Batch
from fkjax.recognition.faces import Faces
from fkjax.recognition.maps import Map
from fkjax.savable import savable


@savable
@dataclasses.dataclass(frozen=True)
class Jitter:
    mirror: bool = False
    warps: int = 0


class Copies(NamedTuple):
    """Rows, each a changed copy of an image."""

    images: np.ndarray  # [rows], which image
    mirrored: np.ndarray  # [rows]
    changes: np.ndarray  # [rows, 5], for `warp`
    labels: np.ndarray  # [rows], -1 for padding

    def take(self, rows: np.ndarray | slice) -> "Copies":
        """Returns some of the rows."""
        return Copies(*(field[rows] for field in self))

    def map(self, faces: Faces, kind: Map) -> jax.Array:
        """Returns the rows' maps, [rows, height, width, channels]."""
        maps = np.asarray(faces.map(kind))[self.images]
        if self.mirrored.any():
            maps[self.mirrored] = np.asarray(faces.map(kind, mirror=True))[
                self.images[self.mirrored]
            ]
        return warp(maps, self.changes) if self.changes.any() else jax.device_put(maps)


def copies(batch: Batch, jitter: Jitter) -> Copies:
    """Returns a batch's images, then their mirror images, then the warps of both."""
    count, sides = len(batch.images), 1 + jitter.mirror
    rounds = np.repeat(np.arange(sides + jitter.warps), count)
    changes = np.zeros((len(rounds), 5), np.float32)
    which = (rounds - sides) // sides % 4
    changes[:, :2] = (
        np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])[which] / 22 * (rounds >= sides)[:, None]
    )
    images, labels = (np.resize(field, len(rounds)) for field in (batch.images, batch.labels))
    return Copies(images, rounds % sides == 1, changes, labels)
