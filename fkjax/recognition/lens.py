"""What a recipe learns about the images before it compares any: registration and whitening.

Both summarise the gallery, so `enroll` and `remove` learn them again.
"""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence

import jax
import numpy as np

from fkjax.images import registration
from fkjax.images.jitter import cover
from fkjax.images.whitening import learn_whitening, whiten
from fkjax.parallel import map_images
from fkjax.recognition import batches
from fkjax.recognition.faces import Faces, Gallery
from fkjax.recognition.parts import Part
from fkjax.recognition.recipe import Arrays

_SAMPLE = 384  # The most images that a lens learns from.
_COVERS = 256


@dataclasses.dataclass(frozen=True, eq=False)
class _Whitened(Faces):
    """Faces whose maps are those of `source`, whitened."""

    source: Faces = dataclasses.field(kw_only=True)
    whitenings: Mapping[object, tuple[np.ndarray, np.ndarray]] = dataclasses.field(kw_only=True)

    def like(self, images: np.ndarray, arrays: Mapping[str, np.ndarray]) -> Faces:
        return _Whitened(images, arrays, source=Faces(images, arrays), whitenings=self.whitenings)

    def _compute(self, kind: Callable[[Faces], jax.Array], mirror: bool) -> jax.Array:
        maps = self.source.map(kind, mirror=mirror)
        if kind not in self.whitenings:
            return maps
        del self.source._maps[kind, mirror]  # Only the whitened one is needed from now on.
        mean, basis = self.whitenings[kind]
        return jax.device_put(map_images(lambda m: whiten(m, mean, basis), np.asarray(maps)))


def _register(faces: Faces, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return map_images(lambda images: registration.register(images, steps), faces.images)


def _registered(faces: Faces, steps: np.ndarray) -> Faces:
    if not len(steps):
        return faces
    return Faces(_register(faces, steps)[0], faces.arrays)


def _whitened(faces: Faces, parts: Sequence[Part], lens: Arrays) -> Faces:
    whitenings: dict[object, tuple[np.ndarray, np.ndarray]] = {
        part.map: (lens[f"mean{number}"], lens[f"basis{number}"])
        for number, part in enumerate(parts)
        if part.channels
    }
    return _Whitened(faces.images, faces.arrays, source=faces, whitenings=whitenings)


def view(faces: Faces, parts: Sequence[Part], lens: Arrays) -> Faces:
    """Returns the faces as a recipe with this lens sees them."""
    if "registration" not in lens:
        return faces
    return _whitened(_registered(faces, lens["registration"]), parts, lens)


def viewed(gallery: Gallery, parts: Sequence[Part], lens: Arrays) -> Gallery:
    """Returns `view` of a gallery, which remembers it."""
    if "registration" not in lens:
        return gallery
    key = _key(parts, lens)
    if key not in gallery.searches:
        gallery.searches[key] = Gallery(view(gallery.faces, parts, lens), gallery.labels)
    return gallery.searches[key]


def _key(parts: Sequence[Part], lens: Arrays) -> tuple:
    own = [(p.map, lens[f"basis{n}"].tobytes()) for n, p in enumerate(parts) if p.channels]
    return lens["registration"].tobytes(), *own


def _learn_steps(images: np.ndarray, labels: np.ndarray, count: int, mirror: bool) -> np.ndarray:
    """Returns no steps if they make people less distinct, as on images already well aligned."""
    maps_of = functools.partial(map_images, registration.pose_maps)
    images = images.astype(np.float32)
    before = maps = maps_of(images)
    steps = np.zeros((0, maps[0].size + 1, 4), np.float32)
    seeds = np.arange(_COVERS, dtype=np.int32)
    some = seeds % len(images)
    covered = map_images(lambda x, s: registration.pose_maps(cover(x, s)), images[some], seeds)
    moved, poses = images, np.zeros((len(images), 4), np.float32)
    for _ in range(count):
        both = np.concatenate([maps, maps_of(moved[:, :, ::-1])]) if mirror else maps
        step = registration.learn_step(both, covered - before[some], np.array(images.shape[1:3]))
        steps = np.concatenate([steps, np.asarray(step)[None]])
        advance = functools.partial(_advance, steps[-1:])
        moved, poses, maps = map_images(advance, images, poses)
    gain = float(registration.separation(maps, labels)) - float(
        registration.separation(before, labels)
    )
    return steps if gain >= 0 else steps[:0]


def _advance(step: np.ndarray, images: np.ndarray, poses: np.ndarray) -> tuple[jax.Array, ...]:
    moved, further = registration.register(images, step, poses)
    return moved, further, registration.pose_maps(moved)


def learn(gallery: Gallery, parts: Sequence[Part], steps: int, mirror: bool) -> Arrays:
    """Returns "registration" [steps, features + 1, 4], and each whitened part's mean and basis.

    It is empty for a recipe that asks for neither.
    """
    if not steps and not any(part.channels for part in parts):
        return {}
    rows = batches.sample(gallery.labels, _SAMPLE)
    lens = {"registration": np.zeros((0, 1, 4), np.float32)}
    if steps:
        lens["registration"] = _learn_steps(
            gallery.faces.images[rows], gallery.labels[rows], steps, mirror
        )
    faces = _registered(gallery.faces, lens["registration"])
    for number, part in enumerate(parts):
        if part.channels:
            sides = [np.asarray(faces.map(part.map, mirror=m))[rows] for m in {False, mirror}]
            learned = learn_whitening(np.concatenate(sides), channels=part.channels)
            lens[f"mean{number}"], lens[f"basis{number}"] = map(np.asarray, learned)
    gallery.searches[_key(parts, lens)] = Gallery(_whitened(faces, parts, lens), gallery.labels)
    return lens


def restore_boxes(boxes: np.ndarray, probe: Faces, lens: Arrays) -> np.ndarray:
    """Moves boxes [windows, 4], in fractions, from a registered probe to the probe as it came."""
    if not len(lens.get("registration", ())):
        return boxes
    height, width = probe.images.shape[1:3]
    right, down, scale, _ = _register(probe, lens["registration"])[1][0]
    zoom, shift = 1 + scale / (width / 2), np.array([down / height, right / width])
    start = 0.5 + zoom * (boxes[:, :2] - 0.5) + shift
    start, end = np.clip([start, start + zoom * boxes[:, 2:]], 0, 1)
    return np.concatenate([start, end - start], 1)
