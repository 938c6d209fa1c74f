"""From faces to maps: registration and whitening, and how a training set teaches them.

Both summarise the training set, so `enroll` and `remove` learn them again.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, Int

from fkjax.images import registration
from fkjax.images.jitter import cover
from fkjax.images.whitening import learn_whitening, whiten
from fkjax.parallel import chunked, one_at_a_time, one_blas_thread
from fkjax.recognition import batches
from fkjax.recognition.faces import Faces, prepare
from fkjax.recognition.maps import Map, MapArray
from fkjax.tracing import (
    AnyArray,
    concatenate,
    on_device,
    on_host,
    scan,
    stack,
    static,
    take,
    traced,
)

Maps = tuple[MapArray, ...]

_SAMPLE = 384  # The most images to learn from: a step's cost grows with their cube.
_COVERS = 256  # Partly covered copies, which show a step the changes that should move nothing.


class Extraction(NamedTuple):
    """The features that a recipe asks for."""

    maps: tuple[Map, ...]
    channels: tuple[int, ...] = ()  # What whitening keeps of each map, or 0 not to whiten it.
    registration: int = 0  # Steps.
    mirror: bool = False  # Whether it also trains on mirror images.


class Whitening(NamedTuple):
    """What `fkjax.images.whitening.whiten` takes."""

    mean: Float[AnyArray, "height width channels"]
    basis: Float[AnyArray, "channels kept"]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Features:
    """The learned way from an image to its maps.

    Attributes:
        registration: steps that were dropped are absent, or zero if the images were traced.
        whitenings: one for each map, or None.
        maps: the maps.
        shape: the rows, columns and bands of a prepared image.
        arrays: the name and the shape of one row of each of the user's arrays.
    """

    registration: Float[AnyArray, "steps inputs 4"]
    whitenings: tuple[Whitening | None, ...]
    maps: tuple[Map, ...] = static()
    shape: tuple[int, ...] = static()
    arrays: tuple[tuple[str, tuple[int, ...]], ...] = static()

    @classmethod
    def unlearned(cls, maps: tuple[Map, ...], faces: Faces) -> "Features":
        """Returns the maps alone, for faces like these."""
        arrays = tuple((name, array.shape[1:]) for name, array in sorted(faces.arrays.items()))
        steps = np.zeros((0, 1, 4), np.float32)
        return cls(steps, (None,) * len(maps), maps, faces.images.shape[1:], arrays)

    def prepare(self, images: Any, arrays: Mapping[str, Any], first: int = 0) -> Faces:
        """Prepares images as the training images were, and checks that they are of that kind."""
        (height, width, bands), wanted = self.shape, dict(self.arrays)
        if set(arrays) != set(wanted):
            raise ValueError(
                f"the model was fitted with {' and '.join(wanted) or 'images alone'}, but "
                f"got {' and '.join(arrays) or 'images alone'}; pass the same as to fit"
            )
        faces = prepare(images, (height, width), arrays, first)
        if len(faces) and faces.images.shape[3] != bands:
            raise ValueError(
                f"images have {faces.images.shape[3]} band(s), but the model's have {bands}"
            )
        for name, array in faces.arrays.items():
            if array.shape[1:] != wanted[name]:
                raise ValueError(
                    f"each row of {name} has {array.shape[1:]} values, but the model was fitted "
                    f"with {wanted[name]}"
                )
        return faces


class TrainingSet(NamedTuple):
    """All that a recipe learns its terms and its discriminant from."""

    features: Features
    faces: Faces  # Registered.
    sides: tuple[Float[AnyArray, "images sides _ _ _"], ...]  # Each map; side 1 is mirrored.
    labels: Int[np.ndarray, " images"]  # In 0..classes-1. Every class has an image.

    @property
    def classes(self) -> int:
        """The number of people."""
        return int(self.labels.max()) + 1

    @property
    def maps(self) -> Maps:
        """The maps of the images as they are."""
        return take(self.sides, np.s_[:, 0])

    def subset(self, rows: np.ndarray) -> "TrainingSet":
        """Returns some of the images, with the people who remain numbered anew in order."""
        labels = np.unique(self.labels[rows], return_inverse=True)[1]
        return TrainingSet(self.features, take(self.faces, rows), take(self.sides, rows), labels)


def _floats(images: AnyArray) -> AnyArray:
    """Bytes would compile every program a second time."""
    return images.astype(np.float32) if images.dtype == np.uint8 else images


def registered(faces: Faces, features: Features) -> Faces:
    """Moves each image towards the training set's mean."""
    if not len(features.registration):
        return faces
    moved, _ = registration.register(_floats(faces.images), features.registration)
    return Faces(moved, faces.arrays)


def maps_of(faces: Faces, features: Features) -> Maps:
    """Returns the whitened maps of registered faces."""
    faces = Faces(_floats(faces.images), faces.arrays)
    return tuple(
        kind(faces) if whitening is None else whiten(kind(faces), *whitening)
        for kind, whitening in zip(features.maps, features.whitenings, strict=True)
    )


def extract(faces: Faces, features: Features) -> Maps:
    """Returns the maps of prepared faces. Call it through `chunked`."""
    return maps_of(registered(faces, features), features)


def compute_map(kind: Map, faces: Faces) -> Any:
    """Returns one map of prepared faces as they are, neither registered nor whitened."""
    return on_host(chunked(maps_of, faces, Features.unlearned((kind,), faces)))[0]


def with_sides(faces: Faces, features: Features, mirror: bool) -> tuple[Faces, tuple[Any, ...]]:
    """Returns prepared faces registered, and their maps as in `TrainingSet.sides`."""
    faces = chunked(registered, faces, features) if len(features.registration) else faces
    both = (faces, faces.mirrored())[: 1 + mirror]
    return faces, stack([chunked(maps_of, side, features) for side in both], 1)


def learn(wanted: Extraction, faces: Faces, labels: np.ndarray) -> TrainingSet:
    """Learns the registration, then each map's whitening, from prepared faces."""
    rows, features = batches.sample(labels, _SAMPLE), Features.unlearned(wanted.maps, faces)
    if wanted.registration:
        with one_blas_thread():
            steps = _learn_steps(_floats(take(faces.images, rows)), labels[rows], wanted)
        features = dataclasses.replace(features, registration=on_device(steps))
    faces, (*sides,) = with_sides(faces, features, wanted.mirror)
    whitenings = list(features.whitenings)
    for number, channels in enumerate(wanted.channels):
        if channels:
            count, both, *shape = sides[number].shape
            seen = take(sides[number], rows).swapaxes(0, 1).reshape(-1, *shape)
            mean, basis = one_at_a_time(learn_whitening)(seen, channels=channels)
            whitenings[number] = Whitening(mean, basis)
            white = chunked(whiten, sides[number].reshape(-1, *shape), mean, basis)
            sides[number] = on_host(white).reshape(count, both, *white.shape[1:])
    features = dataclasses.replace(features, whitenings=tuple(whitenings))
    return TrainingSet(features, faces, tuple(sides), labels)


def _covered_maps(rows: tuple[AnyArray, AnyArray]) -> jax.Array:
    return registration.pose_maps(cover(*rows))


def _advance(rows: tuple[AnyArray, AnyArray], step: AnyArray) -> tuple[jax.Array, ...]:
    moved, poses = registration.register(rows[0], step, rows[1])
    return moved, poses, registration.pose_maps(moved)


def _learn_steps(images: AnyArray, labels: np.ndarray, wanted: Extraction) -> AnyArray:
    """Drops the steps if they make people less distinct, as on images already well aligned."""
    before, seeds = chunked(registration.pose_maps, images), np.arange(_COVERS, dtype=np.int32)
    originals, their_maps = take((images, before), seeds % len(images))
    nuisances = on_host(chunked(_covered_maps, (originals, seeds))) - their_maps

    def learn_step(state: tuple, _: Any) -> tuple[tuple, AnyArray]:
        moved, poses, maps = state
        if wanted.mirror:
            mirrored = chunked(registration.pose_maps, take(moved, np.s_[:, :, ::-1]))
            maps = concatenate([maps, mirrored])
        step = one_at_a_time(registration.learn_step)(maps, nuisances, np.array(images.shape[1:3]))
        return chunked(_advance, (images, poses), take(step, None)), step

    start = images, np.zeros((len(images), 4), images.dtype), before
    (_, _, after), steps = scan(learn_step, start, np.arange(wanted.registration))
    separation = one_at_a_time(registration.separation)
    helps = on_host(separation(after, labels)) >= on_host(separation(before, labels))
    if traced(helps):
        return jnp.where(helps, steps, 0)
    return steps if helps else steps[:0]


def restore_boxes(boxes: np.ndarray, probe: Faces, features: Features) -> np.ndarray:
    """Moves boxes [windows, 4], in fractions, from a registered probe to the probe as it came."""
    if not len(features.registration):
        return boxes
    height, width, _ = features.shape
    _, poses = chunked(registration.register, _floats(probe.images), features.registration)
    right, down, scale, _ = poses[0]
    zoom, shift = 1 + scale / (width / 2), np.array([down / height, right / width])
    start = 0.5 + zoom * (boxes[:, :2] - 0.5) + shift
    start, end = np.clip([start, start + zoom * boxes[:, 2:]], 0, 1)
    return np.concatenate([start, end - start], 1)
