"""Chooses a face kernel's terms: batches, bandwidths, and each part's windows in turn."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np

from fkjax.kernels.face_kernel import Terms, face_kernel, mean_distances, resolution_correction
from fkjax.kernels.regions import Size, grid_shape, sliding_regions
from fkjax.recognition import batches
from fkjax.recognition.faces import Gallery
from fkjax.recognition.maps import Intensity, Map
from fkjax.recognition.parts import Group, Part, groups
from fkjax.recognition.recipe import Arrays
from fkjax.selection.criteria import Criterion
from fkjax.selection.pools import covered_area, next_pool
from fkjax.selection.windows import select_windows

T = TypeVar("T")
MAX_SUMMARY_BYTES = 2**32
TERMS = *Terms._fields, "boxes"  # A layout's arrays that have a row for each batch.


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


def _remembered(function: Callable[..., T]) -> Callable[..., T]:
    """Keeps results in the gallery, which is the first argument."""

    @functools.wraps(function)
    def remembering(gallery: Gallery, *arguments: Any) -> T:
        key = function.__name__, *arguments
        if key not in gallery.searches:
            gallery.searches[key] = function(gallery, *arguments)
        return gallery.searches[key]

    return remembering


@_remembered
def _assignment(gallery: Gallery, batch_size: int | None, clustered: bool) -> np.ndarray:
    if not clustered:
        return batches.arbitrary(gallery.classes, batch_size)
    faces = np.asarray(gallery.faces.map(Intensity(level=1))).reshape(len(gallery.faces), -1)
    means = np.stack([faces[gallery.labels == c].mean(0) for c in range(gallery.classes)])
    return batches.clustered(means, batch_size)


def _size(gallery: Gallery, kind: Map) -> Size:
    _, height, width, _ = gallery.faces.map(kind).shape
    return height, width


@_remembered
def _distances(gallery: Gallery, kind: Map, window: Size | None) -> np.ndarray:
    maps = gallery.faces.map(kind)
    return np.asarray(mean_distances(maps, window=window or maps.shape[1:3]))


def _gammas(
    gallery: Gallery, parts: Sequence[Part], search: Search, part: Part, window: Size | None
) -> np.ndarray:
    """Returns the gamma of the window at every corner: [rows, columns]."""
    distances = _distances(gallery, part.map, window)
    first = parts[0]
    if search.shared_sigma and type(part.map) is type(first.map):
        own, reference = (
            size or _size(gallery, kind)
            for kind, size in ((part.map, window), (first.map, first.window))
        )
        mean = _distances(gallery, first.map, first.window).mean()
        distances = np.full_like(distances, mean / resolution_correction(own, reference))
    # A window that is flat in training is given no sharper a kernel than a hundred times the usual.
    distances = np.maximum(distances, distances.mean() / 100) * (part.bandwidth or search.bandwidth)
    return np.divide(1, distances, out=np.zeros_like(distances), where=distances > 1e-30)


@functools.partial(jax.jit, static_argnames="options")
def _select_batches(
    maps: jax.Array, labels: jax.Array, gammas: jax.Array, extras: dict, options: tuple
) -> jax.Array:
    """One `vmap` searches all the batches."""

    def select(maps: jax.Array, labels: jax.Array, extras: dict) -> jax.Array:
        return select_windows(maps, labels, gammas, **extras, **dict(options)).subsets

    if len(maps) == 1:  # Under vmap, removals would score the additions too.
        return select(*jax.tree.map(lambda leaf: leaf[0], (maps, labels, extras)))[None]
    return jax.vmap(select)(maps, labels, extras)


def _pool(gallery: Gallery, parts: Sequence[Part], search: Search, number: int) -> np.ndarray:
    """Returns bool [batches, windows] for a part, from the last one before it that searched."""
    part, shape = parts[number], _size(gallery, parts[number].map)
    earlier = [n for n in range(number) if parts[n].searched]
    if search.overlap is None or not earlier:
        count = _assignment(gallery, search.batch_size, search.clustered).max() + 1
        return np.ones(
            (count, len(sliding_regions(shape, part.window or shape, part.stride))), bool
        )
    last = parts[earlier[-1]]
    size = _size(gallery, last.map)
    pools = []
    for subsets in _subsets(gallery, parts, search, earlier[-1]):
        largest = subsets[(subsets >= 0).sum(1).argmax()]
        covered = covered_area(largest, size=size, window=last.window, stride=last.stride)
        options = {"window": part.window, "stride": part.stride, "overlap": search.overlap}
        pools.append(next_pool(covered, size=shape, **options))
    return np.stack(pools)


def _subsets(gallery: Gallery, parts: Sequence[Part], search: Search, number: int) -> np.ndarray:
    """Returns a part's best subset of each size, [batches, size, size]."""
    chain = tuple(
        dataclasses.replace(part, features=0, depth=part.searched, whole=0.0, weight=1.0)
        if n == number or not search.cumulative
        else part
        for n, part in enumerate(parts[: number + 1])
    )
    return _search_last(gallery, chain, search)


@_remembered
def _search_last(gallery: Gallery, parts: tuple[Part, ...], search: Search) -> np.ndarray:
    part = parts[-1]
    assignment = _assignment(gallery, search.batch_size, search.clustered)
    split = batches.split(gallery.labels, assignment, search.sample)
    images, labels = np.stack([b.images for b in split]), np.stack([b.labels for b in split])
    gammas = _gammas(gallery, parts, search, part, part.window)[:: part.stride, :: part.stride]
    _check_memory(search.criterion, labels, split[0].classes, gammas.size)
    extras = {"pool": _pool(gallery, parts, search, len(parts) - 1)}
    fixed = [g for g in groups(parts) if g.window] if search.cumulative else []
    for group in fixed:
        maps = np.asarray(gallery.faces.map(group.part.map))[images]
        kernel = functools.partial(face_kernel, window=group.window)
        terms = _terms(gallery, parts, search, group)
        extras["fixed"] = extras.get("fixed", 0) + jax.vmap(kernel)(maps, maps, terms)
    options = {
        "classes": split[0].classes,
        "window": part.window,
        "size": part.searched,
        "criterion": search.criterion,
        "stride": part.stride,
        "search": search.search,
    }
    maps = np.asarray(gallery.faces.map(part.map))[images]
    return np.asarray(_select_batches(maps, labels, gammas, extras, tuple(options.items())))


def _check_memory(criterion: Criterion, labels: np.ndarray, classes: int, windows: int) -> None:
    kernel = jax.ShapeDtypeStruct(labels.shape[1:] * 2, np.float32)
    summary = jax.eval_shape(lambda k, y: criterion.summarise(k, y, classes), kernel, labels[0])
    needed = 4 * summary.size * windows * len(labels)
    if needed > MAX_SUMMARY_BYTES:
        raise ValueError(
            f"{type(criterion).__name__} would need {needed / 2**30:.0f} GiB for {windows:,} "
            f"windows on {labels.size:,} images, past the limit of {MAX_SUMMARY_BYTES // 2**30}; "
            "give the recipe a smaller sample or batch_size, or its parts a larger stride"
        )


def _terms(gallery: Gallery, parts: Sequence[Part], search: Search, group: Group) -> Terms:
    """Returns a group's terms, each with a leading axis of batches."""
    part, shape = group.part, _size(gallery, group.part.map)
    count = _assignment(gallery, search.batch_size, search.clustered).max() + 1
    if group.window and part.features:
        subsets = _subsets(gallery, parts, search, group.number)[:, : part.features]
        # Where the pool ran out, the largest subset that there is.
        chosen = subsets[np.arange(count), (subsets >= 0).sum(2).argmax(1), : part.features]
        if (chosen[:, 0] < 0).any():
            raise ValueError("the criterion is not finite for any window; try a larger bandwidth")
        corners = sliding_regions(shape, group.window, part.stride)[chosen]
        weights = part.weight * (chosen >= 0)
    else:
        corners = np.array([part.corners if group.window else [(0, 0)]] * count, np.int32)
        if (corners < 0).any() or (corners >= grid_shape(shape, group.window or shape)).any():
            raise ValueError(f"corners {part.corners} put a window outside its {shape} map")
        weights = np.full(corners.shape[:2], part.weight if group.window else part.whole)
    gammas = _gammas(gallery, parts, search, part, group.window)[corners[..., 0], corners[..., 1]]
    return Terms(corners, gammas, weights.astype(np.float32))


def choose(parts: Sequence[Part], search: Search, gallery: Gallery) -> Arrays:
    """Returns the layout of `parts`, with the recipe's own weights."""
    fields: list[tuple] = []
    for group in groups(parts):
        terms = _terms(gallery, parts, search, group)
        shape = gallery.faces.map(group.part.map).shape
        sizes = np.broadcast_to(group.size(shape), np.shape(terms.corners))
        fields.append((*terms, np.concatenate([terms.corners, sizes], 2) / (shape[1:3] * 2)))
    corners, gammas, weights, boxes = (np.concatenate(f, 1) for f in zip(*fields, strict=True))
    return {
        "batches": _assignment(gallery, search.batch_size, search.clustered),
        "corners": corners,
        "gammas": gammas,
        "weights": weights / weights.sum(1, keepdims=True),
        "boxes": boxes,
    }
