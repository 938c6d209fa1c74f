"""Scores many recipes on one split, sharing their selections and kernels.

Recipes that differ in their levels or their number of windows mostly add up the same windows. So
each window's kernel is made once, each group's sum once, and one program runs all the recipes.
"""

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from fkjax.kernels.face_kernel import Terms, window_kernel
from fkjax.kernels.regions import Size
from fkjax.numerics import einsum
from fkjax.parallel import map_threads, one_blas_thread
from fkjax.recognition import batches, discriminants
from fkjax.recognition.batches import Batch
from fkjax.recognition.discriminants import Discriminant, Training
from fkjax.recognition.face_kernel import FaceKernel
from fkjax.recognition.faces import Faces, Gallery
from fkjax.recognition.maps import Map
from fkjax.recognition.parts import groups
from fkjax.recognition.recipe import Arrays, Recipe, score_faces

_BUDGET = 2**27  # Numbers held in a block's scores, and in its kernels.
_ROUND = 8  # Counts of windows are padded to a multiple, so that few shapes are compiled.


class _Family(NamedTuple):
    """Windows of one size on one map."""

    kind: Map
    window: Size | None
    linear: bool


class _Plan(NamedTuple):
    """The distinct groups of some recipes, and how each recipe adds them up."""

    families: dict[_Family, list[Terms]]  # Each term has a leading axis of batches.
    indices: np.ndarray  # [recipes, groups], into all the families' groups in order
    scales: np.ndarray  # [batches, recipes, groups]


def _plan(recipes: Sequence[FaceKernel], layouts: Sequence[Arrays]) -> _Plan:
    found: dict[_Family, dict[tuple, Terms]] = {}
    uses = []
    for number, (recipe, layout) in enumerate(zip(recipes, layouts, strict=True)):
        for place, group in enumerate(groups(recipe.parts)):
            corners, gammas, weights = (layout[name][:, group.slots] for name in Terms._fields)
            scale = weights.max(1, keepdims=True)
            terms = Terms(corners, gammas, weights / np.where(scale > 0, scale, 1))
            family = _Family(group.part.map, group.window, group.part.kernel == "linear")
            key = tuple(np.asarray(field).tobytes() for field in terms)
            found.setdefault(family, {})[key] = terms
            uses.append((number, place, (family, key), scale[:, 0]))
    order = {own: at for at, own in enumerate((f, key) for f in found for key in found[f])}
    indices = np.zeros((len(recipes), max(use[1] for use in uses) + 1), np.int32)
    scales = np.zeros((len(layouts[0]["weights"]), *indices.shape), np.float32)
    for number, place, own, scale in uses:
        indices[number, place], scales[:, number, place] = order[own], scale
    return _Plan({family: list(own.values()) for family, own in found.items()}, indices, scales)


def _distinct(own: Sequence[Terms], batch: int) -> tuple[Terms, int]:
    """Returns the distinct windows with their weights [groups, windows], and their number."""
    corners, gammas, weights = (
        np.concatenate([np.asarray(field)[batch] for field in fields])
        for fields in zip(*own, strict=True)
    )
    _, first, which = np.unique(
        np.column_stack([corners, gammas]), axis=0, return_index=True, return_inverse=True
    )
    slots = 1 if len(first) == 1 else len(first) + -len(first) % _ROUND
    mix = np.zeros((len(own), slots), np.float32)
    group = np.repeat(np.arange(len(own)), [np.shape(terms.weights)[1] for terms in own])
    np.add.at(mix, (group, which.ravel()), weights)
    rows = np.resize(first, slots)
    return Terms(corners[rows], gammas[rows], mix), len(first)


@functools.partial(jax.jit, static_argnames=("window", "linear"))
def _group_kernels(
    maps: Sequence[jax.Array], rows: jax.Array, terms: Terms, count: int, window: Size, linear: bool
) -> jax.Array:
    """Returns [groups, batch's images + probes, batch's images], given both their `maps`."""
    corners, gammas, weights = map(jnp.asarray, terms)
    own = maps[0][rows]

    def store(index: jax.Array, kernels: jax.Array) -> jax.Array:
        kernel = functools.partial(
            window_kernel, y=own, corner=corners[index], gamma=gammas[index], window=window
        )
        both = jnp.concatenate([kernel(own, linear=linear), kernel(maps[1], linear=linear)])
        return kernels.at[index].set(both)

    empty = jnp.zeros((len(gammas), len(rows) + len(maps[1]), len(rows)), own.dtype)
    return einsum("gw,wnm->gnm", weights, jax.lax.fori_loop(0, count, store, empty))


@functools.partial(jax.jit, static_argnames=("discriminant", "classes"))
def _scores(
    kernels: Sequence[jax.Array],
    mixes: tuple[jax.Array, jax.Array],
    labels: jax.Array,
    cells: jax.Array,
    discriminant: Discriminant,
    classes: int,
) -> jax.Array:
    """Returns [recipes, probes, classes]."""
    stack, size = jnp.concatenate(kernels), len(labels)

    def of_recipe(mix: tuple[jax.Array, jax.Array]) -> jax.Array:
        terms = (stack[index] * scale for index, scale in zip(*mix, strict=True))
        kernel = functools.reduce(jnp.add, terms)
        state = discriminants.fit(
            discriminant, Training(kernel[:size], labels, cells, size), classes
        )
        return discriminants.scores(discriminant, state, kernel[size:])

    return jax.lax.map(of_recipe, mixes)


def _together(
    recipes: Sequence[FaceKernel], layouts: Sequence[Arrays], gallery: Gallery, probes: Faces
) -> np.ndarray:
    """Returns [recipes, probes, classes], for recipes of one discriminant and the same batches."""
    plan = _plan(recipes, layouts)
    maps = {f.kind: (gallery.faces.map(f.kind), probes.map(f.kind)) for f in plan.families}
    cells = np.asarray(gallery.faces.map(recipes[0].parts[0].map))
    result = np.empty((len(recipes), len(probes), gallery.classes), np.float32)

    def run(work: tuple[int, Batch]) -> None:
        number, batch = work
        kernels = []
        for (kind, window, linear), own in plan.families.items():
            size = window or maps[kind][0].shape[1:3]
            kernels.append(
                _group_kernels(maps[kind], batch.images, *_distinct(own, number), size, linear)
            )
        mixes, rule = (plan.indices, plan.scales[number]), recipes[0].discriminant
        scores = _scores(kernels, mixes, batch.labels, cells[batch.images], rule, batch.classes)
        result[:, :, batch.people] = np.asarray(scores)[:, :, : len(batch.people)]

    with one_blas_thread():
        map_threads(run, enumerate(batches.split(gallery.labels, layouts[0]["batches"])))
    return result


def sweep(
    recipes: Sequence[Recipe], gallery: Gallery, probes: Faces
) -> Iterator[tuple[Arrays, np.ndarray]]:
    """Yields each recipe's layout and scores [probes, classes], as `fit` and `scores` give them."""
    block: list[tuple[FaceKernel, Arrays]] = []
    shared = None

    def finish() -> Iterator[tuple[Arrays, np.ndarray]]:
        if block:
            own, layouts = zip(*block, strict=True)
            block.clear()
            yield from zip(layouts, _together(own, layouts, gallery, probes), strict=True)

    for recipe in recipes:
        layout = recipe.select(gallery, None)
        if not (isinstance(recipe, FaceKernel) and recipe.plain):
            yield from finish()
            scorer = recipe.scorer(layout, recipe.solve(layout, gallery, [])[0], gallery)
            yield layout, score_faces(scorer, probes)
            continue
        images = np.bincount(layout["batches"][gallery.labels]).max()
        size = max(len(probes) * gallery.classes, 2 * (len(probes) + images) * images)
        first = recipe.parts[0]  # Another first window is another search, with nothing to share.
        key = recipe.discriminant, layout["batches"].tobytes(), first.map, first.window
        if key != shared or len(block) * size > _BUDGET:
            yield from finish()
        block.append((recipe, layout))
        shared = key
    yield from finish()
