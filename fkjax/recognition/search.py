"""Chooses a face kernel's terms: batches, bandwidths, and each part's windows in turn."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from fkjax.kernels.face_kernel import Terms, face_kernel, mean_distances, resolution_correction
from fkjax.kernels.regions import Size, grid_shape, sliding_regions
from fkjax.parallel import chunked
from fkjax.recognition import batches
from fkjax.recognition.features import TrainingSet, compute_map, view
from fkjax.recognition.maps import Intensity, MapArray
from fkjax.recognition.parts import Group, Part, groups
from fkjax.recognition.recipe import BatchedTerms, boxes_of
from fkjax.selection.criteria import Criterion
from fkjax.selection.pools import covered_area, next_pool
from fkjax.selection.windows import select_windows
from fkjax.tracing import AnyArray, class_means, concatenate, namespace, on_host, take, traced

MAX_SUMMARY_BYTES = 2**32
_SHARPEST = 100  # A window that is flat in training gets at most this many times the usual gamma.


class Search(NamedTuple):
    """The fields of a `FaceKernel` that bear on its windows."""

    criterion: Criterion
    search: str
    bandwidth: float
    shared_sigma: bool
    overlap: float | None
    cumulative: bool
    batch_size: int | None
    clustered: bool
    sample: int | None


class _Searched(NamedTuple):
    """What is known of one part after its turn."""

    size: Size  # Of its map.
    spread: Float[AnyArray, ""]  # The mean squared distance within its windows.
    gammas: Float[AnyArray, "rows columns"]  # Of the window at every corner.
    whole_gamma: Float[AnyArray, "1 1"] | None
    subsets: Int[AnyArray, "batches size size"] | None  # The best of each size, if it searched.


def choose(
    parts: Sequence[Part], search: Search, training: TrainingSet, done: dict | None = None
) -> BatchedTerms:
    """Returns the terms of `parts`, with the recipe's own weights.

    `done` holds the searches of other recipes on this training set, and gains this one's.
    """

    def once(key: tuple, function: Callable[..., Any], *arguments: Any) -> Any:
        if done is None:  # A traced bandwidth could not be a key.
            return function(*arguments)
        if (search, key) not in done:
            done[search, key] = function(*arguments)
        return done[search, key]

    assignment = once((), _assignment, training, search)
    found: list[_Searched] = []
    for number in range(len(parts)):
        chain = _chain(parts[: number + 1], search.cumulative)
        found.append(once(chain, _search_last, chain, search, training, assignment, found))
    count, columns = _count(training, search), []
    for group in groups(parts):
        terms, size = _terms(parts, group, found, count), found[group.part].size
        # A folded map's windows lie in the left half of the face.
        whole = size[0], size[1] * (1 + (training.features.folded and bool(group.window)))
        columns.append((*terms, boxes_of(terms.corners, group.window or size, whole)))
    corners, gammas, weights, boxes = concatenate(columns, 1)
    return BatchedTerms(corners, gammas, weights / weights.sum(1, keepdims=True), boxes, assignment)


def _chain(parts: Sequence[Part], cumulative: bool) -> tuple[Part, ...]:
    """Returns the parts without what has no bearing on the last one's search."""
    return tuple(
        dataclasses.replace(part, features=0, depth=part.searched, weight=1.0)
        if number == len(parts) - 1 or not cumulative
        else part
        for number, part in enumerate(parts)
    )


def _count(training: TrainingSet, search: Search) -> int:
    return int(batches.arbitrary(training.classes, search.batch_size)[-1]) + 1


def _assignment(training: TrainingSet, search: Search) -> AnyArray:
    if not search.clustered:
        return batches.arbitrary(training.classes, search.batch_size)
    views = chunked(view, (training.faces, training.poses), training.features)
    faces = compute_map(Intensity(level=1), views)
    means = class_means(faces.reshape(len(faces), -1), training.labels)
    return batches.clustered(means, search.batch_size)


def _search_last(
    parts: Sequence[Part],
    search: Search,
    training: TrainingSet,
    assignment: AnyArray,
    found: Sequence[_Searched],
) -> _Searched:
    """Takes the last part's turn, given what was `found` for those before it."""
    part, maps = parts[-1], dict(zip(training.features.maps, training.maps, strict=True))
    own = _bandwidths(parts, search, maps[part.map], found)
    if not part.searched:
        return own
    count = _count(training, search)
    images, labels, classes = batches.split(training.labels, assignment, count, search.sample)
    gammas = own.gammas[:: part.stride, :: part.stride]
    _check_memory(search.criterion, labels.shape, classes, gammas.size)
    pool: AnyArray = np.ones((count, gammas.size), bool)
    earlier = [(p, f) for p, f in zip(parts, found, strict=False) if p.searched]
    if earlier and search.overlap is not None:
        last, before = earlier[-1]
        grids = (before.size, last.window, last.stride), (own.size, part.window, part.stride)
        pool = _pools(before.subsets, search.overlap, *grids)
    fixed = None
    for group in groups(parts[:-1]) if search.cumulative else ():
        if group.window:
            cells = take(maps[parts[group.part].map], images)
            kernel = jax.vmap(functools.partial(face_kernel, window=group.window))
            term = kernel(cells, cells, _terms(parts, group, found, count))
            fixed = term if fixed is None else fixed + term
    options: dict[str, Any] = {"classes": classes, "window": part.window, "size": part.searched}
    options |= {"criterion": search.criterion, "stride": part.stride, "search": search.search}
    problems = take(maps[part.map], images), labels, pool, fixed
    return own._replace(subsets=_select(problems, gammas, tuple(options.items())))


def _bandwidths(
    parts: Sequence[Part], search: Search, maps: MapArray, found: Sequence[_Searched]
) -> _Searched:
    """Returns the last part's gammas, from the distances between the training images."""
    first, part, size = parts[0], parts[-1], (maps.shape[1], maps.shape[2])
    windows = part.window or size, *[size] * (part.whole > 0)
    distances = on_host([mean_distances(maps, window=window) for window in windows])
    spread = distances[0].mean()
    bandwidth = search.bandwidth if part.bandwidth is None else part.bandwidth
    xp = namespace(distances, bandwidth)

    def gammas(window: Size, distances: AnyArray) -> AnyArray:
        if search.shared_sigma and type(part.map) is type(first.map):
            first_size, first_spread = (found[0].size, found[0].spread) if found else (size, spread)
            correction = resolution_correction(window, first.window or first_size)
            distances = xp.full_like(distances, first_spread / correction)
        widths = xp.maximum(distances, distances.mean() / _SHARPEST) * xp.float32(bandwidth)
        return xp.where(widths > 1e-30, 1 / xp.where(widths > 1e-30, widths, 1), 0)

    own, *whole = map(gammas, windows, distances)
    return _Searched(size, spread, own, whole[0] if whole else None, None)


@functools.partial(jax.jit, static_argnums=(2, 3))
def _pools(
    subsets: Array, overlap: float, before: tuple, now: tuple
) -> Bool[Array, "batches windows"]:
    """Returns the windows that lie in what the last search's largest subset covers."""

    def pool(subsets: Array) -> Array:
        largest = subsets[(subsets >= 0).sum(1).argmax()]
        covered = covered_area(largest, size=before[0], window=before[1], stride=before[2])
        return next_pool(covered, size=now[0], window=now[1], stride=now[2], overlap=overlap)

    return jax.vmap(pool)(subsets)


@functools.partial(jax.jit, static_argnums=2)
def _select(problems: tuple, gammas: AnyArray, options: tuple) -> Int[Array, "batches size size"]:
    """One `vmap` searches all the batches."""

    def select(maps: Array, labels: Array, pool: Array, fixed: Array | None) -> Array:
        return select_windows(maps, labels, gammas, pool=pool, fixed=fixed, **dict(options)).subsets

    if len(problems[0]) == 1:  # Under vmap, removals would score the additions too.
        return select(*take(problems, 0))[None]
    return jax.vmap(select)(*problems)


def _check_memory(criterion: Criterion, shape: tuple[int, ...], classes: int, windows: int) -> None:
    count, images = shape
    kernel = jax.ShapeDtypeStruct((images, images), jnp.float32)
    labels = jax.ShapeDtypeStruct((images,), jnp.int32)
    summary = jax.eval_shape(lambda k, y: criterion.summarise(k, y, classes), kernel, labels)
    needed = 4 * summary.size * windows * count
    if needed > MAX_SUMMARY_BYTES:
        raise ValueError(
            f"{type(criterion).__name__} would need {needed / 2**30:.0f} GiB for {windows:,} "
            f"windows on {count * images:,} images, past the limit of {MAX_SUMMARY_BYTES >> 30}; "
            "give the recipe a smaller sample or batch_size, or its parts a larger stride"
        )


def _terms(parts: Sequence[Part], group: Group, found: Sequence[_Searched], count: int) -> Terms:
    """Returns a group's terms, each with a leading axis of `count` batches."""
    part, (size, _, gammas, whole_gamma, subsets) = parts[group.part], found[group.part]
    if group.window and part.features:
        best = take(subsets, np.s_[:, : part.features, : part.features])
        # Where the pool ran out, the largest subset that there is.
        chosen = take(best, (np.arange(count), (best >= 0).sum(2).argmax(1)))
        if not traced(chosen) and (chosen[:, 0] < 0).any():
            raise ValueError("the criterion is not finite for any window; try a larger bandwidth")
        corners = take(sliding_regions(size, group.window, part.stride), chosen)
        weights = (chosen >= 0).astype(np.float32) * float(part.weight)
    else:
        corners = np.array([part.corners if group.window else [(0, 0)]] * count, np.int32)
        if (corners < 0).any() or (corners >= grid_shape(size, group.window or size)).any():
            raise ValueError(f"corners {part.corners} put a window outside its {size} map")
        weights = np.full(
            corners.shape[:2], part.weight if group.window else part.whole, np.float32
        )
    places = corners[..., 0], corners[..., 1]
    return Terms(corners, take(gammas if group.window else whole_gamma, places), weights)
