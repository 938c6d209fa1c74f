"""One batch's face kernel between its landmarks and anything else."""

import dataclasses
import functools
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np

from fkjax.kernels.face_kernel import Terms, face_kernel, window_kernel
from fkjax.kernels.regions import Size
from fkjax.parallel import map_devices
from fkjax.recognition.batches import Batch
from fkjax.recognition.copies import Copies, Jitter, copies
from fkjax.recognition.discriminants import Training
from fkjax.recognition.faces import Faces
from fkjax.recognition.maps import Map
from fkjax.recognition.parts import Part, groups
from fkjax.recognition.recipe import Arrays

_CHUNK = 1024  # The most rows whose maps are held at once.
_USUAL = 63  # Gallery images that stand for the average face.


@functools.partial(jax.jit, static_argnames="shapes")
def _kernel(
    xs: Sequence[jax.Array],
    ys: Sequence[jax.Array],
    terms: Sequence[Terms],
    shapes: tuple[tuple[Size, bool], ...],
) -> jax.Array:
    """The sum over groups, with the rows of `xs` shared among the devices."""

    def block(
        xs: Sequence[jax.Array], ys: Sequence[jax.Array], terms: Sequence[Terms]
    ) -> jax.Array:
        kernels = (
            face_kernel(x, y, own, window=window, linear=linear)
            for x, y, own, (window, linear) in zip(xs, ys, terms, shapes, strict=True)
        )
        return functools.reduce(jnp.add, kernels)

    count, blocks = len(xs[0]), jax.local_device_count()
    padding = [(0, -count % blocks), (0, 0), (0, 0), (0, 0)]
    xs = [jnp.pad(x, padding).reshape(blocks, -1, *x.shape[1:]) for x in xs]
    return map_devices(block, xs, ys, terms).reshape(-1, len(ys[0]))[:count]


@dataclasses.dataclass(frozen=True, eq=False)
class Comparison:
    """Batch `number` of a layout. The landmarks' maps are computed once, on first use."""

    parts: Sequence[Part]
    layout: Arrays
    number: int
    batch: Batch
    faces: Faces
    jitter: Jitter
    most_landmarks: int | None

    @functools.cached_property
    def _rows(self) -> Copies:
        return copies(self.batch, self.jitter)

    @functools.cached_property
    def _landmarks(self) -> dict[Map, jax.Array]:
        rows = self._rows.take(slice(self.most_landmarks))
        return self._maps(functools.partial(rows.map, self.faces))

    def _maps(self, source: Callable[[Map], jax.Array]) -> dict[Map, jax.Array]:
        return {
            kind: source(kind) for kind in dict.fromkeys(g.part.map for g in groups(self.parts))
        }

    def _against_landmarks(self, source: Callable[[Map], jax.Array]) -> jax.Array:
        maps, own = self._maps(source), groups(self.parts)
        return _kernel(
            [maps[g.part.map] for g in own],
            [self._landmarks[g.part.map] for g in own],
            [g.terms(self.layout, self.number) for g in own],
            tuple((g.size(maps[g.part.map].shape), g.part.kernel == "linear") for g in own),
        )

    def _of_rows(self, rows: Copies) -> np.ndarray:
        count = len(rows.images)
        chunks = -(-count // _CHUNK)
        indices = np.resize(np.arange(count), (chunks, -(-count // chunks)))
        kernels = [
            np.asarray(self._against_landmarks(functools.partial(rows.take(chunk).map, self.faces)))
            for chunk in indices
        ]
        return np.concatenate(kernels)[:count]

    def kernel(self, probes: Faces) -> jax.Array:
        """Returns the kernel [probes, landmarks]."""
        return self._against_landmarks(probes.map)

    def training(self) -> Training:
        """Returns the kernel of every training row."""
        cells = next(iter(self._landmarks.values()))
        return Training(jax.device_put(self._of_rows(self._rows)), self._rows.labels, cells)

    def gallery_kernel(self, training: Training) -> np.ndarray:
        """Returns `kernel` of the whole gallery, read from `training` if that holds it."""
        count = len(self.faces)
        if np.count_nonzero(self.batch.labels >= 0) == count:
            return np.asarray(training.kernel)[np.argsort(self.batch.images)]
        return np.asarray(self.kernel(self.faces))

    def term_kernels(self, probe: Faces) -> tuple[np.ndarray, np.ndarray]:
        """Returns each weighted term [slots, landmarks] for a probe, and for the average face."""
        usual = self.faces.take(self.batch.images[:_USUAL])
        kernels = []
        for group in groups(self.parts):
            kind, linear = group.part.map, group.part.kernel == "linear"
            x, y = np.concatenate([probe.map(kind), usual.map(kind)]), self._landmarks[kind]
            for corner, gamma, weight in zip(*group.terms(self.layout, self.number), strict=True):
                kernel = window_kernel(
                    x, y, corner, gamma, window=group.size(x.shape), linear=linear
                )
                kernels.append(weight * np.asarray(kernel))
        return np.stack(kernels)[:, 0], np.stack(kernels)[:, 1:].mean(1)
