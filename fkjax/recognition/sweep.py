"""Scores many recipes on one split, sharing their selections and kernels.

Recipes that differ in their levels or their number of windows mostly add up the same windows. So
each window's kernel is made once, each group's sum once, and one program runs all the recipes.
"""

import collections
import dataclasses
import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from fkjax.kernels.face_kernel import Terms, window_kernel
from fkjax.kernels.regions import Size
from fkjax.numerics import einsum
from fkjax.parallel import chunked, map_threads, one_blas_thread
from fkjax.recognition import batches, discriminants, features
from fkjax.recognition.discriminants import Problem
from fkjax.recognition.face_kernel import FaceKernel
from fkjax.recognition.faces import Faces, numbered, prepare
from fkjax.recognition.features import Extraction, Features, TrainingSet
from fkjax.recognition.maps import Map
from fkjax.recognition.parts import groups
from fkjax.recognition.recipe import BatchedTerms, Recipe, learn_faces, score_faces
from fkjax.tracing import on_device, on_host, take

_BUDGET = 2**27  # Numbers held in a block's scores, and in its kernels.
_ROUND = 8  # Counts of windows are padded to a multiple, so that few shapes are compiled.


class Swept(NamedTuple):
    """One recipe's `fitted.terms`, and its scores."""

    terms: Any  # `BatchedTerms`, or None for a modular recipe.
    scores: Float[np.ndarray, "probes classes"]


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


def _plan(recipes: Sequence[FaceKernel], chosen: Sequence[BatchedTerms]) -> _Plan:
    found: dict[_Family, dict[tuple, Terms]] = {}
    uses = []
    for number, (recipe, own) in enumerate(zip(recipes, chosen, strict=True)):
        for place, group in enumerate(groups(recipe.parts)):
            corners, gammas, weights = take(own.rows, np.s_[:, group.slots])
            scale = weights.max(1, keepdims=True)
            terms = Terms(corners, gammas, weights / np.where(scale > 0, scale, 1))
            family = _Family(recipe.parts[group.part].map, group.window, group.linear)
            key = tuple(np.asarray(field).tobytes() for field in terms)
            found.setdefault(family, {})[key] = terms
            uses.append((number, place, (family, key), scale[:, 0]))
    order = {use: at for at, use in enumerate((f, key) for f in found for key in found[f])}
    indices = np.zeros((len(recipes), max(use[1] for use in uses) + 1), np.int32)
    scales = np.zeros((len(chosen[0].weights), *indices.shape), np.float32)
    for number, place, use, scale in uses:
        indices[number, place], scales[:, number, place] = order[use], scale
    return _Plan({family: list(keys.values()) for family, keys in found.items()}, indices, scales)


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
    maps: Sequence[Array], rows: Array, terms: Any, count: Any, window: Size, linear: bool
) -> Float[Array, "groups rows images"]:
    """The rows are a batch's images and then the probes, given the `maps` of both sets."""
    corners, gammas, weights = map(jnp.asarray, terms)
    own = maps[0][rows]

    def store(index: Array, kernels: Array) -> Array:
        kernel = functools.partial(
            window_kernel, y=own, corner=corners[index], gamma=gammas[index], window=window
        )
        both = jnp.concatenate([kernel(own, linear=linear), kernel(maps[1], linear=linear)])
        return kernels.at[index].set(both)

    empty = jnp.zeros((len(gammas), len(rows) + len(maps[1]), len(rows)), own.dtype)
    return einsum("gw,wnm->gnm", weights, jax.lax.fori_loop(0, count, store, empty))


@functools.partial(jax.jit, static_argnames="classes")
def _scores(
    kernels: Sequence[Array], mixes: tuple, labels: Array, cells: Array, rule: Any, classes: int
) -> Float[Array, "recipes probes classes"]:
    stack, size = jnp.concatenate(kernels), len(labels)

    def of_recipe(mix: tuple[Array, Array]) -> Array:
        terms = (stack[index] * scale for index, scale in zip(*mix, strict=True))
        kernel = functools.reduce(jnp.add, terms)
        problem = Problem(kernel[:size], labels, cells, size)
        solution = discriminants.solve(rule, problem, labels >= 0, classes=classes)
        return discriminants.scores(rule, solution, kernel[size:])

    return jax.lax.map(of_recipe, mixes)


def _together(
    recipes: Sequence[FaceKernel],
    chosen: Sequence[BatchedTerms],
    labels: np.ndarray,
    maps: Mapping[Map, tuple[Array, Array]],
) -> Float[np.ndarray, "recipes probes classes"]:
    """Scores recipes of one discriminant and the same batches, given both sets' `maps`."""
    plan, assignment = _plan(recipes, chosen), chosen[0].batches
    result = np.empty(
        (len(recipes), len(next(iter(maps.values()))[1]), len(assignment)), np.float32
    )
    split = batches.split(labels, assignment, len(plan.scales))

    def run(batch: int) -> None:
        images, kernels = split.images[batch], []
        for (kind, window, linear), own in plan.families.items():
            size = window or maps[kind][0].shape[1:3]
            kernels.append(_group_kernels(maps[kind], images, *_distinct(own, batch), size, linear))
        mixes, rule = (plan.indices, plan.scales[batch]), recipes[0].discriminant
        cells = take(maps[recipes[0].parts[0].map][0], images)
        scores = _scores(kernels, mixes, split.labels[batch], cells, rule, split.classes)
        people = np.flatnonzero(assignment == batch)
        result[:, :, people] = np.asarray(scores)[:, :, : len(people)]

    with one_blas_thread():
        map_threads(run, range(len(plan.scales)))
    return result


def _first_search(recipe: FaceKernel) -> tuple:
    """Recipes that differ in this have no search and no kernel to share."""
    first = recipe.parts[0]
    return first.map, first.window, first.stride, recipe.search


def _select(recipes: Sequence[FaceKernel], training: TrainingSet) -> list[BatchedTerms]:
    """Returns each recipe's terms. `training` has all their maps."""
    sides = dict(zip(training.features.maps, training.sides, strict=True))
    done: dict = {}

    def select(recipe: FaceKernel) -> BatchedTerms:
        kinds = recipe.extraction.maps
        own = dataclasses.replace(training.features, maps=kinds, whitenings=(None,) * len(kinds))
        view = training._replace(features=own, sides=tuple(sides[kind] for kind in kinds))
        return on_host(recipe.select(view, done=done))

    sharing: dict[tuple, list[int]] = {}
    for number, recipe in enumerate(recipes):
        sharing.setdefault(_first_search(recipe), []).append(number)
    with one_blas_thread():  # One search keeps one core busy.
        found = map_threads(lambda own: {n: select(recipes[n]) for n in own}, sharing.values())
    terms = collections.ChainMap(*found)
    return [terms[number] for number in range(len(recipes))]


def _sweep_plain(
    recipes: Sequence[FaceKernel], faces: Faces, labels: np.ndarray, probes: Faces
) -> Iterator[Swept]:
    kinds = tuple(dict.fromkeys(kind for recipe in recipes for kind in recipe.extraction.maps))
    training = features.learn(Extraction(kinds), faces, labels)
    both = training.maps, chunked(features.extract, probes, training.features)
    maps = dict(zip(kinds, zip(*on_device(both), strict=True), strict=True))

    def shared(pair: tuple[FaceKernel, BatchedTerms]) -> tuple:
        recipe, terms = pair
        first = recipe.parts[0]
        return recipe.discriminant, terms.batches.tobytes(), first.map, first.window

    for _, pairs in itertools.groupby(
        zip(recipes, _select(recipes, training), strict=True), shared
    ):
        own, chosen = zip(*pairs, strict=True)
        images = np.bincount(chosen[0].batches[labels]).max()
        numbers = max(len(probes) * training.classes, 2 * (len(probes) + images) * images)
        step = _BUDGET // numbers + 1
        for block in (slice(start, start + step) for start in range(0, len(own), step)):
            yield from map(Swept, chosen[block], _together(own[block], chosen[block], labels, maps))


def sweep(
    recipes: Sequence[Recipe],
    images: Any,
    labels: Any,
    probes: Any,
    *,
    arrays: Mapping[str, Any] | None = None,
    probe_arrays: Mapping[str, Any] | None = None,
) -> Iterator[Swept]:
    """Yields each recipe's terms and scores, as `learn` and `apply` give them, but faster.

    >>> import fkjax
    >>> images = fkjax.load_sample().images
    >>> recipes = [fkjax.recipes.whole_face(bandwidth=bandwidth) for bandwidth in (2.0, 8.0)]
    >>> swept = fkjax.sweep(recipes, images[:40:5], [0, 0, 1, 1, 2, 2, 3, 3], images[[4, 34]])
    >>> [scores.argmax(1).tolist() for terms, scores in swept]
    [[0, 3], [0, 3]]

    Args:
        recipes: any. Face kernels with no registration, whitening or jitter share their work.
        images: the aligned training images.
        labels: [images]. The scores' columns are the distinct labels, sorted.
        probes: the aligned images to score.
        arrays: by name, what the recipes' `Given` maps hold for the training images.
        probe_arrays: the same for the probes.
    """
    numbers, recipes = numbered(labels, len(images)), list(recipes)
    if not len(probes):
        raise ValueError("probes is empty: there are no images to score")
    plain = [r for r in recipes if isinstance(r, FaceKernel) and r.plain]
    faces, others, shared = {}, {}, {}
    for size in {recipe.size for recipe in recipes}:
        faces[size] = prepare(images, size, arrays or {})
        others[size] = Features.unlearned((), faces[size]).prepare(probes, probe_arrays or {})
        own = [recipe for recipe in plain if recipe.size == size]
        shared[size] = _sweep_plain(own, faces[size], numbers, others[size])
    for recipe in recipes:
        if isinstance(recipe, FaceKernel) and recipe.plain:
            yield next(shared[recipe.size])
        else:
            fitted, _ = learn_faces(recipe, faces[recipe.size], numbers)
            scores = score_faces(fitted, others[recipe.size])
            yield Swept(on_host(fitted.terms), np.array(scores))
