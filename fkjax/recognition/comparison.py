"""One batch's face kernel between its landmarks and anything else."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from fkjax.kernels.face_kernel import Terms, face_kernel, window_kernel
from fkjax.kernels.regions import Size
from fkjax.parallel import map_devices
from fkjax.recognition.copies import Rows
from fkjax.recognition.discriminants import Training
from fkjax.recognition.faces import Faces
from fkjax.recognition.maps import Map
from fkjax.recognition.parts import Group, Part, groups
from fkjax.recognition.recipe import Arrays

_CHUNK = 1024  # The most rows whose kernel is computed at once.
_USUAL = 63  # Gallery images that stand for the average face.

Maps = Sequence[Any]


@functools.partial(jax.jit, static_argnames="shapes")
def _kernel(
    xs: Maps, ys: Maps, terms: Sequence[Terms], shapes: tuple[tuple[Size, bool], ...]
) -> jax.Array:
    """The sum over groups, with the rows of `xs` shared among the devices."""

    def block(xs: Maps, ys: Maps, terms: Sequence[Terms]) -> jax.Array:
        kernels = (
            face_kernel(x, y, own, window=window, linear=linear)
            for x, y, own, (window, linear) in zip(xs, ys, terms, shapes, strict=True)
        )
        return functools.reduce(jnp.add, kernels)

    count, blocks = len(xs[0]), jax.local_device_count()
    padding = [(0, -count % blocks), (0, 0), (0, 0), (0, 0)]
    xs = [jnp.pad(x, padding).reshape(blocks, -1, *x.shape[1:]) for x in xs]
    return map_devices(block, xs, ys, terms).reshape(-1, len(ys[0]))[:count]


def kernel_of(own: Sequence[Group], xs: Maps, ys: Maps, layout: Arrays, batch: int) -> jax.Array:
    """Returns the kernel of some groups of one batch, given each group's maps of both sides."""
    shapes = tuple(
        (group.size(x.shape), group.part.kernel == "linear")
        for group, x in zip(own, xs, strict=True)
    )
    return _kernel(xs, ys, [group.terms(layout, batch) for group in own], shapes)


@dataclasses.dataclass(frozen=True, eq=False)
class Comparison:
    """Batch `number` of a layout. The landmarks' maps are computed once, on first use."""

    parts: Sequence[Part]
    layout: Arrays
    number: int
    rows: Rows
    faces: Faces
    most_landmarks: int | None

    @functools.cached_property
    def _landmarks(self) -> dict[Map, jax.Array]:
        """Jittered copies are never landmarks, so a saved model need not make them again."""
        first = np.arange(self.rows.clean)[: self.most_landmarks]
        kinds = {part.map for part in self.parts}
        return {k: jax.device_put(self.rows.map(self.faces, None, k, first)) for k in kinds}

    def _against(self, source: Callable[[Map], Any]) -> jax.Array:
        own = groups(self.parts)
        xs, ys = [source(g.part.map) for g in own], [self._landmarks[g.part.map] for g in own]
        return kernel_of(own, xs, ys, self.layout, self.number)

    def kernel(self, probes: Faces) -> jax.Array:
        """Returns the kernel [probes, landmarks]."""
        return self._against(probes.map)

    def training(self) -> Training:
        """Returns the kernel of every training row."""
        labels, cells = self.rows.labels, self._landmarks[self.parts[0].map]
        maps = functools.partial(self.rows.map, self.faces, self.rows.copies(self.faces))
        chunks = -(-len(labels) // _CHUNK)
        kernel = np.empty((len(labels), len(cells)), np.float32)
        for rows in np.resize(np.arange(len(labels)), (chunks, -(-len(labels) // chunks))):
            kernel[rows] = self._against(functools.partial(maps, rows=rows))
        return Training(jax.device_put(kernel), labels, cells, self.rows.clean)

    def gallery_kernel(self, training: Training) -> np.ndarray:
        """Returns `kernel` of the whole gallery, read from `training` if that holds it."""
        if np.count_nonzero(self.rows.batch.labels >= 0) == len(self.faces):
            return np.asarray(training.kernel)[np.argsort(self.rows.batch.images)]
        return np.asarray(self.kernel(self.faces))

    def term_kernels(self, probe: Faces) -> tuple[np.ndarray, np.ndarray]:
        """Returns each weighted term [slots, landmarks] for a probe, and for the average face."""
        kernels, usual = [], self.rows.batch.images[:_USUAL]
        for group in groups(self.parts):
            kind = group.part.map
            x = np.concatenate([probe.map(kind), np.asarray(self.faces.map(kind))[usual]])
            shape = {"window": group.size(x.shape), "linear": group.part.kernel == "linear"}
            terms = map(np.asarray, group.terms(self.layout, self.number))
            for corner, gamma, weight in zip(*terms, strict=True):
                kernel = window_kernel(x, self._landmarks[kind], corner, gamma, **shape)
                kernels.append(weight * np.asarray(kernel))
        return np.stack(kernels)[:, 0], np.stack(kernels)[:, 1:].mean(1)
