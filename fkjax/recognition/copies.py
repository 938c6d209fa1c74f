"""Augmentation: the training rows are each image, its mirror image, and jittered copies of both."""

import dataclasses
from typing import Any

import jax
import numpy as np

from fkjax.images.jitter import shake, spoil
from fkjax.parallel import chunked
from fkjax.recognition.faces import Faces
from fkjax.recognition.features import Features, Maps, TrainingSet, maps_of
from fkjax.savable import savable
from fkjax.tracing import AnyArray, concatenate, namespace, take

_ENOUGH = 1536  # More jittered copies than this teach nothing new, however large the gallery.


@savable
@dataclasses.dataclass(frozen=True)
class Jitter:
    """What else a recipe trains on.

    >>> import fkjax
    >>> fkjax.recipes.default(jitter=fkjax.Jitter(copies=4, shift=2.0)).jitter.mirror
    False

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


def clean_rows(images: int, jitter: Jitter) -> tuple[np.ndarray, np.ndarray]:
    """Returns each row's place in its batch, and its side: all plain images, then all mirrored."""
    sides, places = np.divmod(np.arange(images * (1 + jitter.mirror)), images)
    return places, sides


def augmented(
    training: TrainingSet, images: AnyArray, labels: AnyArray, jitter: Jitter
) -> tuple[Maps, AnyArray]:
    """Returns the maps and labels of a batch's clean rows, then of its copies, a round at a time.

    A copy has its image's label, so the two are held out together.
    """
    places, sides = clean_rows(len(images), jitter)
    maps = take(training.sides, (take(images, places), sides))
    if count := min(jitter.copies * len(images), _ENOUGH):
        rounds, places = np.divmod(np.arange(count), len(images))
        faces = take(training.faces, take(images, places))
        flip = (jitter.mirror & (rounds % 2 == 1))[:, None, None, None]
        where = namespace(faces).where
        faces = jax.tree.map(lambda *sides: where(flip, *sides), faces.mirrored(), faces)
        # Seeds rise by one from round to round, so each image is spoilt in every way.
        seeds = (places * (4 * jitter.copies + 1) + rounds).astype(np.int32)
        copies = chunked(_copy_maps, (faces, seeds), training.features, jitter=jitter)
        maps = concatenate([maps, copies])
    return maps, take(labels, np.arange(len(maps[0])) % len(labels))


def _copy_maps(rows: tuple[Faces, Any], features: Features, jitter: Jitter) -> Maps:
    faces, seeds = rows
    images = shake(faces.images, seeds, pixels=jitter.shift)
    return maps_of(Faces(spoil(images, seeds) if jitter.spoil else images, faces.arrays), features)
