"""Augmentation: the training rows are each image, its mirror image, and jittered copies of both."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from fkjax.images.jitter import shake, spoil
from fkjax.parallel import chunked
from fkjax.recognition.faces import Faces
from fkjax.recognition.features import Features, Maps, TrainingSet, maps_of, view
from fkjax.savable import savable
from fkjax.tracing import AnyArray, concatenate, take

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
        copies: how many changed copies of each image, up to 1,536 in all (1,024 for a metric).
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


def jittered(training: TrainingSet, images: AnyArray, jitter: Jitter, most: int) -> Maps | None:
    """Returns the maps of up to `most` copies of some `images`, a round at a time, or None."""
    count = min(jitter.copies * len(images), most)
    if not count:
        return None
    rounds, places = np.divmod(np.arange(count), len(images))
    faces, poses = take((training.faces, training.poses), take(images, places))
    # Seeds rise by one from round to round, so each image is spoilt in every way. With few rounds,
    # the images take turns.
    seeds = (places * (4 * jitter.copies + 1) + rounds).astype(np.int32)
    flip = (jitter.mirror and not training.features.folded) & (rounds % 2 == 1)
    return chunked(_copy_maps, (faces, poses, seeds, flip), training.features, jitter=jitter)


def augmented(
    training: TrainingSet, images: AnyArray, labels: AnyArray, jitter: Jitter
) -> tuple[Maps, AnyArray]:
    """Returns the maps and labels of a batch's clean rows, then of its copies.

    A copy has its image's label, so the two are held out together.
    """
    places, sides = clean_rows(len(images), jitter)
    maps = take(training.sides, (take(images, places), sides))
    if copies := jittered(training, images, jitter, _ENOUGH):
        maps = concatenate([maps, copies])
    return maps, take(labels, np.arange(len(maps[0])) % len(labels))


@functools.partial(jax.jit, static_argnames="jitter")
def _changed(faces: Faces, seeds: Array, flip: Array, jitter: Jitter) -> Faces:
    choose = functools.partial(jnp.where, flip[:, None, None, None])
    faces = jax.tree.map(choose, faces.mirrored(), faces)
    images = shake(faces.images, seeds, pixels=jitter.shift)
    return Faces(spoil(images, seeds) if jitter.spoil else images, faces.arrays)


def _copy_maps(rows: tuple[Faces, Any, Any, Any], features: Features, jitter: Jitter) -> Maps:
    faces, poses, seeds, flip = rows
    return maps_of(_changed(view((faces, poses), features), seeds, flip, jitter), features)
