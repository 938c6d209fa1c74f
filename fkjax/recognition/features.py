"""From faces to maps: views, whitening, folding and smearing, and how they are learned."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float, Int

from fkjax.images.jitter import move
from fkjax.images.pyramid import smear
from fkjax.images.whitening import learn_whitening, whiten
from fkjax.parallel import chunked, one_at_a_time, one_blas_thread
from fkjax.recognition import batches, folding, poses, smearing
from fkjax.recognition.faces import Faces, prepare
from fkjax.recognition.maps import Map, MapArray
from fkjax.tracing import AnyArray, concatenate, on_device, on_host, stack, static, take, traced

Maps = tuple[MapArray, ...]

SAMPLE = 384  # The most images to learn from: the costs grow with their cube.


class Extraction(NamedTuple):
    """The features that a recipe asks for."""

    maps: tuple[Map, ...]
    channels: tuple[int, ...] = ()  # What whitening keeps of each map, or 0 not to whiten it.
    registration: int = 0  # Steps.
    mirror: bool = False  # Whether it also trains on mirror images.
    warp: int = 0  # Further steps, which give a second view.
    folded: bool = False  # Whether an image and its mirror image share one map.
    smears: tuple[float, ...] = ()  # Those to choose from.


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
        warp: the steps of the second view, likewise.
        whitenings: one for each map, or None.
        smear: the cells by which every map is blurred sideways, or None.
        maps: the maps.
        shape: the rows, columns and bands of a prepared image.
        arrays: the name and the shape of one row of each of the user's arrays.
        folded: each map is the mean of its left half and that of the mirror image.
    """

    registration: Float[AnyArray, "steps inputs 4"]
    warp: Float[AnyArray, "warps _ 8"]
    whitenings: tuple[Whitening | None, ...]
    smear: Float[AnyArray, ""] | None
    maps: tuple[Map, ...] = static()
    shape: tuple[int, ...] = static()
    arrays: tuple[tuple[str, tuple[int, ...]], ...] = static()
    folded: bool = static(False)

    @classmethod
    def unlearned(cls, maps: tuple[Map, ...], faces: Faces) -> "Features":
        """Returns the maps alone, for faces like these."""
        arrays = tuple((name, array.shape[1:]) for name, array in sorted(faces.arrays.items()))
        steps = poses.no_steps(4), poses.no_steps(8)
        return cls(*steps, (None,) * len(maps), None, maps, faces.images.shape[1:], arrays)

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
    faces: Faces
    poses: Float[AnyArray, "images freedom"]  # Of their last view.
    sides: tuple[Float[AnyArray, "images sides _ _ _"], ...]  # Each map; side 1 is mirrored.
    labels: Int[np.ndarray, " images"]  # In 0..classes-1. Every class has an image.
    gaps: Maps | None = None  # The last view's maps less the first's, if there are two.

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
        faces, own, sides, gaps = take((self.faces, self.poses, self.sides, self.gaps), rows)
        return TrainingSet(self.features, faces, own, sides, labels, gaps)


def _floats(images: AnyArray) -> AnyArray:
    """Bytes would compile every program a second time."""
    return images.astype(np.float32) if images.dtype == np.uint8 else images


def locate(faces: Faces, features: Features) -> poses.Poses:
    """Returns the poses of each view of prepared faces."""
    return poses.locate(_floats(faces.images), features.registration, features.warp)


def view(rows: tuple[Faces, AnyArray], features: Features) -> Faces:
    """Returns prepared faces, moved by their poses."""
    faces, own = rows
    if not len(features.registration) and not features.folded:
        return Faces(_floats(faces.images), faces.arrays)
    moved = (folding.centred if features.folded else move)(_floats(faces.images), own)
    return Faces(moved, faces.arrays)


def _raw(faces: Faces, kind: Map, folded: bool) -> Any:
    """Returns one map of a view; if `folded`, as [images, 2, height, half the width, channels]."""
    return folding.halves(faces, kind) if folded else kind(faces)


@functools.partial(jax.jit, static_argnames="apart")
def _finished(raw: Array, whitening: Whitening | None, sigma: Array | None, apart: bool) -> Array:
    maps = raw.reshape(-1, *raw.shape[-3:])
    maps = maps if whitening is None else whiten(maps, *whitening)
    maps = maps if apart else maps.reshape(len(raw), -1, *maps.shape[1:]).mean(1)
    return maps if sigma is None else smear(maps, sigma)


def maps_of(faces: Faces, features: Features, apart: bool = False) -> Maps:
    """Returns the maps of one view. With `apart`, a folded map has a row for each half."""
    raws = (_raw(faces, kind, features.folded) for kind in features.maps)
    if not features.folded and features.smear is None and not any(features.whitenings):
        return tuple(raws)
    pairs = zip(raws, features.whitenings, strict=True)
    return tuple(_finished(raw, whitening, features.smear, apart) for raw, whitening in pairs)


@jax.jit
def _mean_and_gap(first: Maps, last: Maps) -> tuple[Maps, Maps]:
    pairs = list(zip(first, last, strict=True))
    return tuple((a + b) / 2 for a, b in pairs), tuple(b - a for a, b in pairs)


def _of_views(
    rows: tuple[Faces, tuple], features: Features, mirrored: bool = False, apart: bool = False
) -> tuple[Maps, Maps | None]:
    """Returns the mean of the maps under each of the faces' poses, and the difference of two."""
    views = (view((rows[0], own), features) for own in rows[1])
    maps = [maps_of(faces.mirrored() if mirrored else faces, features, apart) for faces in views]
    return _mean_and_gap(*maps) if len(maps) == 2 else (maps[0], None)


def extract(faces: Faces, features: Features, apart: bool = False) -> Maps:
    """Returns the maps of prepared faces. Call it through `chunked`."""
    return _of_views((faces, locate(faces, features)), features, apart=apart)[0]


def compute_map(kind: Map, faces: Faces) -> Any:
    """Returns one map of prepared faces as they are, neither registered nor whitened."""
    return on_host(chunked(extract, faces, Features.unlearned((kind,), faces)))[0]


def with_sides(
    faces: Faces, own: poses.Poses, features: Features, mirror: bool
) -> tuple[tuple[Any, ...], Maps | None]:
    """Returns `TrainingSet.sides` and `.gaps` of prepared faces, given their poses."""
    sides = (False, True)[: 1 + mirror]
    maps, gaps = zip(
        *(chunked(_of_views, (faces, own), features, mirrored=m) for m in sides), strict=True
    )
    return stack(maps, 1), on_host(gaps[0])


def _raw_sides(rows: tuple[Faces, AnyArray], features: Features, kind: Map, mirror: bool) -> Any:
    faces = view(rows, features)
    return [_raw(side, kind, features.folded) for side in (faces, faces.mirrored())[: 1 + mirror]]


def learn(wanted: Extraction, faces: Faces, labels: np.ndarray) -> TrainingSet:
    """Learns the registration, then each map's whitening, then the smear, from prepared faces."""
    rows, mirror = batches.sample(labels, SAMPLE), wanted.mirror and not wanted.folded
    numbers = np.unique(labels[rows], return_inverse=True)[1]
    features = dataclasses.replace(Features.unlearned(wanted.maps, faces), folded=wanted.folded)
    if wanted.registration:
        images, counts = _floats(take(faces.images, rows)), (wanted.registration, wanted.warp)
        with one_blas_thread():
            plain, warp = on_device(poses.learn_steps(images, numbers, counts, wanted.mirror))
        features = dataclasses.replace(features, registration=plain, warp=warp)
    own = on_host(chunked(locate, faces, features))
    whitenings, sample = list(features.whitenings), take((faces, own[-1]), rows)
    for number, channels in enumerate(wanted.channels):
        if channels:
            kind = wanted.maps[number]
            raw = concatenate(chunked(_raw_sides, sample, features, kind=kind, mirror=mirror))
            seen = raw.reshape(-1, *raw.shape[-3:])
            whitenings[number] = Whitening(*one_at_a_time(learn_whitening)(seen, channels=channels))
    features = dataclasses.replace(features, whitenings=tuple(whitenings))
    sides, gaps = with_sides(faces, own, features, mirror)
    if wanted.smears:
        sigma = smearing.choose(take(sides, (rows, 0)), numbers, wanted.smears)
        features = dataclasses.replace(features, smear=sigma)
        if traced(sigma) or sigma:
            sides, gaps = on_host(chunked(smearing.smeared, (sides, gaps), sigma))
    return TrainingSet(features, faces, own[-1], sides, labels, gaps)
