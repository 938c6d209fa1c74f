"""Scores many recipes on one split, sharing their selections and kernels."""

import functools
from collections.abc import Iterator, Sequence

import jax
import jax.numpy as jnp
import numpy as np

from fkjax.kernels.face_kernel import window_kernel
from fkjax.kernels.regions import Size
from fkjax.parallel import map_threads
from fkjax.recognition import batches, discriminants
from fkjax.recognition.batches import Batch
from fkjax.recognition.copies import Jitter
from fkjax.recognition.discriminants import Discriminant, Training
from fkjax.recognition.face_kernel import FaceKernel
from fkjax.recognition.faces import Faces, Gallery
from fkjax.recognition.maps import Map
from fkjax.recognition.parts import groups
from fkjax.recognition.recipe import Arrays, Recipe, score_faces

_BUDGET = 2**27  # Numbers held in each of: scores, window kernels, and their sums.


@functools.partial(jax.jit, static_argnames=("discriminant", "classes"))
def _scores(
    discriminant: Discriminant, kernel: jax.Array, labels: jax.Array, cells: jax.Array, classes: int
) -> jax.Array:
    size = len(labels)
    state = discriminants.fit(discriminant, Training(kernel[:size], labels, cells), classes)
    return discriminants.scores(discriminant, state, kernel[size:])


@jax.jit
def _add(total: jax.Array, kernel: jax.Array, weight: jax.Array) -> jax.Array:
    return total + weight * kernel


class _Kernels:
    """Kernels of one batch's images and then the probes, against the former, each made once."""

    def __init__(self, batch: Batch, gallery: Gallery, probes: Faces) -> None:
        self.batch, self.gallery, self.probes = batch, gallery, probes
        shape = len(batch.images) + len(probes), len(batch.images)
        self.zero = jnp.zeros(shape, jnp.float32)
        cache = functools.lru_cache(max(16, _BUDGET // self.zero.size))
        self.maps, self.window = functools.cache(self._maps), cache(self._window)
        self.total = cache(self._total)

    def _maps(self, kind: Map) -> tuple[jax.Array, jax.Array]:
        own = np.asarray(self.gallery.faces.map(kind))[self.batch.images]
        return jax.device_put((np.concatenate([own, self.probes.map(kind)]), own))

    def _window(self, kind: Map, size: Size, linear: bool, corner: Size, gamma: float) -> jax.Array:
        return window_kernel(*self.maps(kind), np.array(corner), gamma, window=size, linear=linear)

    def _total(self, windows: tuple[tuple, ...], weights: tuple[float, ...]) -> jax.Array:
        before = self.total(windows[:-1], weights[:-1]) if windows[1:] else self.zero
        return _add(before, self.window(*windows[-1]), weights[-1])

    def scores(self, recipe: FaceKernel, layout: Arrays, number: int) -> np.ndarray:
        kernel, own = self.zero, groups(recipe.parts)
        for group in own:
            kind, linear = group.part.map, group.part.kernel == "linear"
            corners, gammas, weights = map(np.asarray, group.terms(layout, number))
            size, scale = group.size(self.maps(kind)[0].shape), weights.max()
            windows = tuple(
                (kind, size, linear, tuple(corner), gamma)
                for corner, gamma in zip(corners.tolist(), gammas.tolist(), strict=True)
            )
            if scale > 0:
                total = self.total(windows, tuple((weights / scale).tolist()))
                kernel = _add(kernel, total, float(scale))
        # Only ICA reads the cells, and each new shape of them would compile the rest again.
        needed = isinstance(recipe.discriminant, discriminants.ICA)
        cells = self.maps(own[0].part.map)[1] if needed else self.zero
        batch = self.batch
        scores = _scores(recipe.discriminant, kernel, batch.labels, cells, batch.classes)
        return np.asarray(scores)[:, : len(batch.people)]


def _shares_kernels(recipe: Recipe) -> bool:
    return isinstance(recipe, FaceKernel) and recipe.jitter == Jitter() and not recipe.landmarks


def _block(
    recipes: Sequence, gallery: Gallery, probes: Faces
) -> Iterator[tuple[Arrays, np.ndarray]]:
    layouts = [recipe.select(gallery, None) for recipe in recipes]
    scores = np.empty((len(recipes), len(probes), gallery.classes), np.float32)
    alike: dict[tuple[int, ...], list[int]] = {}
    for index, (recipe, layout) in enumerate(zip(recipes, layouts, strict=True)):
        if _shares_kernels(recipe):
            alike.setdefault(tuple(layout["batches"].tolist()), []).append(index)
            for group in groups(recipe.parts):
                probes.map(group.part.map)  # Now, so that no two threads compute it.
        else:
            scorer = recipe.scorer(layout, recipe.solve(layout, gallery, [])[0], gallery)
            scores[index] = score_faces(scorer, probes)

    def run(work: tuple[list[int], int, Batch]) -> None:
        indices, number, batch = work
        kernels = _Kernels(batch, gallery, probes)
        for index in indices:
            scores[index][:, batch.people] = kernels.scores(recipes[index], layouts[index], number)

    map_threads(
        run,
        [
            (indices, number, batch)
            for assignment, indices in alike.items()
            for number, batch in enumerate(batches.split(gallery.labels, np.array(assignment)))
        ],
    )
    return zip(layouts, scores, strict=True)


def sweep(
    recipes: Sequence[Recipe], gallery: Gallery, probes: Faces
) -> Iterator[tuple[Arrays, np.ndarray]]:
    """Yields each recipe's layout and scores [probes, classes], as `fit` and `scores` give them."""
    size = max(1, _BUDGET // max(1, len(probes) * gallery.classes))
    for start in range(0, len(recipes), size):
        yield from _block(recipes[start : start + size], gallery, probes)
