"""Learns a metric from a training set: what to ignore, and how people differ."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float

from fkjax.kernels.face_kernel import Terms
from fkjax.numerics import divide, matmul
from fkjax.parallel import chunked, one_at_a_time
from fkjax.recognition import batches, feature_map
from fkjax.recognition.copies import Jitter, jittered
from fkjax.recognition.features import Maps, TrainingSet
from fkjax.recognition.parts import Group
from fkjax.savable import savable
from fkjax.subspaces.metric import Projection, Scatter, leading_axes, metric_change
from fkjax.tracing import AnyArray, class_means, concatenate, on_host, scan, static, take

_CHUNK = 256  # Rows at a time. No program here depends on how many there are in all.
_COPIES = 1024  # More jittered copies than this teach nothing new, however large the gallery.
_GAPS = 4096  # Nor do more differences between views.
# What a copy and a difference between views count, against a real image. Heavier copies would
# teach it to ignore the detail that tells people apart in good probes.
_COPY_WEIGHT, _GAP_WEIGHT = 0.025, 0.2
_MOST = 8  # Nobody counts for more images than this.
_NOISE = 2  # The mean of n images is n / (n + _NOISE) the person, and the rest those images.


@savable
@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Metric:
    """A learned metric on the face kernel's feature map, and the cosine to each person's mean.

    It needs no landmarks, compares people whom it has never seen, and keeps the gallery apart from
    what it has learned. `fkjax.subspaces.metric` has the formula.

    Attributes:
        ridge: a share of the mean squared distance from an image to the mean face, for 100 images.
            It grows with the root of their number.
        rank: the most axes on which the scatters are kept in full.
    """

    ridge: float = 0.07
    rank: int = static(1024)

    def __post_init__(self) -> None:
        if not isinstance(self.rank, int | np.integer) or self.rank < 1:
            raise ValueError(f"rank must be a whole number from 1, got {self.rank}")
        # As a pytree it may hold any leaf, such as many ridges for `vmap`.
        if isinstance(self.ridge, float) and not 0 <= self.ridge < np.inf:
            raise ValueError(f"ridge must be finite and not negative, got {self.ridge}")


class Rows(NamedTuple):
    """Directions that a metric should ignore, and the person that each came from."""

    vectors: Float[AnyArray, "rows dims"]
    labels: np.ndarray
    weights: np.ndarray


class Learned(NamedTuple):
    """One block's metric, and what it was learned from."""

    projection: Projection
    others: list[Projection]  # Without each fold's people.
    vectors: Float[AnyArray, "images dims"]
    means: Float[AnyArray, "classes dims"]
    variance: Float[AnyArray, ""]


@jax.jit
def _novel(rows: tuple[Maps, Maps]) -> Maps:
    """Returns what each cell of a copy shows that its image's did not.

    A plain difference would hold minus the image, and so teach the metric to ignore the person.
    """

    def of_map(copy: Array, own: Array) -> Array:
        along = divide((copy * own).sum(3, keepdims=True), (own * own).sum(3, keepdims=True))
        return copy - along * own

    return jax.tree.map(of_map, *rows)


def _nuisances(
    training: TrainingSet, terms: Terms, groups: tuple[Group, ...], jitter: Jitter
) -> list[list[Rows]]:
    """Returns, for each block, the rows that jittered copies and second views give."""
    labels, found = training.labels, []
    images = batches.sample(labels, _COPIES)
    if copies := jittered(training, images, jitter, _COPIES):
        images = np.resize(images, len(copies[0]))
        found.append((chunked(_novel, (copies, take(training.maps, images))), images, _COPY_WEIGHT))
    if training.gaps:
        images = batches.sample(labels, _GAPS)
        found.append((take(training.gaps, images), images, _GAP_WEIGHT))
    result: list[list[Rows]] = [[] for _ in feature_map.blocks(training.maps, groups)]
    for maps, images, weight in found:
        vectors = on_host(chunked(feature_map.vectors, maps, terms, size=_CHUNK, groups=groups))
        for own, block in zip(result, vectors, strict=True):
            own.append(Rows(block, labels[images], np.full(len(images), weight)))
    return result


def _in_chunks(parts: Sequence[AnyArray], size: int) -> Float[AnyArray, "chunks size *dims"]:
    """Joins arrays, and fills the last chunk with zeros."""
    shape = parts[0].shape[1:]
    zeros = np.zeros((-sum(map(len, parts)) % size, *shape), parts[0].dtype)
    return concatenate([*parts, zeros]).reshape(-1, size, *shape)


@jax.jit
def _multiply(state: tuple[Array, Array], rows: Array) -> tuple[tuple[Array, Array], None]:
    start, total = state
    return (start, total + matmul(matmul(start, rows.T), rows)), None


def _axes(rows: AnyArray) -> AnyArray:
    """Returns about as many leading axes as each of the chunks `rows` has rows.

    It is a randomised range finder that starts from the sum of the chunks.
    """
    (chunks, rank, dims), sketch = rows.shape, rows.sum(0)
    if dims <= rank:
        return np.eye(dims, dtype=rows.dtype)
    if chunks > 1:  # One chunk spans itself, and a product would round its faint directions away.
        (_, sketch), _ = scan(_multiply, (sketch, np.zeros((rank, dims), rows.dtype)), rows)
    return one_at_a_time(leading_axes)(sketch)


@jax.jit
def _coordinates(rows: Array, axes: Array) -> tuple[Array, Array]:
    return matmul(rows, axes), (rows * rows).sum(1)


@jax.jit
def _add_scatter(total: Scatter, chunk: tuple[Array, Array, Array]) -> tuple[Scatter, None]:
    rows, squares, weights = chunk
    leading = matmul(rows.T * weights[None, :], rows)
    return Scatter(total.leading + leading, total.trace + (squares * weights).sum()), None


def _scatter(rows: AnyArray, squares: AnyArray, weights: np.ndarray) -> Scatter:
    """Returns the scatter of the coordinates and squared lengths of the rows that have weight."""
    used, rank = np.flatnonzero(weights), rows.shape[1]
    arrays = take((rows, squares, weights.astype(rows.dtype)), used)
    start = Scatter(np.zeros((rank, rank), rows.dtype), np.zeros((), rows.dtype))
    if not len(used):
        return start
    return on_host(scan(_add_scatter, start, tuple(_in_chunks([a], _CHUNK) for a in arrays))[0])


def _learn_block(
    rule: Metric,
    vectors: AnyArray,
    labels: np.ndarray,
    nuisances: list[Rows],
    folds: Sequence[np.ndarray],
) -> Learned:
    sizes, means, dtype = np.bincount(labels), class_means(vectors, labels), vectors.dtype
    trust, repeated = sizes / (sizes + _NOISE), np.flatnonzero(sizes[labels] > 1)

    def average(rows: AnyArray, weights: np.ndarray) -> AnyArray:
        # Weighted by trust, so that strangers do not lean towards whoever has the most images.
        return (rows * (weights / weights.sum()).astype(dtype)[:, None]).sum(0)

    centre, people = average(means, trust), np.arange(len(sizes))
    spread = take(vectors, repeated) - take(means, labels[repeated])
    parts = [
        Rows(means - centre[None, :], people, trust),
        Rows(spread, labels[repeated], np.ones(len(repeated))),
        *nuisances,
    ]
    owners = np.concatenate([part.labels for part in parts])
    weights = np.concatenate([part.weights for part in parts])
    kinds = np.repeat(np.arange(len(parts)), [len(part.labels) for part in parts])
    weights *= np.where(kinds > 0, np.minimum(1, _MOST / sizes[owners]), 1)
    # Three axes for each image hold nearly all that its copies teach.
    rank = min(rule.rank, max(_CHUNK, 1 << (3 * len(labels) - 1).bit_length()))
    rows = _in_chunks([part.vectors for part in parts], rank)
    del parts, spread
    rows *= _in_chunks([np.sqrt(weights).astype(dtype)], rank)[:, :, None]
    axes = _axes(rows)
    rows = rows.reshape(-1, rows.shape[2])
    rows, squares = on_host(chunked(_coordinates, rows, axes, size=_CHUNK))
    # The classes' variance, and the mean of the images' about their classes.
    variance = squares[: len(people)].sum() / float(trust.sum())
    if len(repeated):
        variance += take(squares, np.flatnonzero(kinds == 1)).sum() / float(
            weights[kinds == 1].sum()
        )
    ridge = rule.ridge * variance * (len(labels) / 100) ** 0.5
    everyone = [_scatter(rows, squares, own) for own in (kinds > 0, kinds == 0)]

    def without(fold: np.ndarray) -> Projection:
        gone = [_scatter(rows, squares, own & fold[owners]) for own in (kinds > 0, kinds == 0)]
        within, between = jax.tree.map(lambda whole, own: whole - own, everyone, gone)
        mean, total = average(means, trust * ~fold), float(trust[~fold].sum())
        shift = ((mean - centre)[:, None] * on_host(axes)).sum(0)
        between = Scatter(  # About the mean of those who stay.
            between.leading - total * shift[:, None] * shift[None, :],
            between.trace - total * ((mean - centre) ** 2).sum(),
        )
        numbers = ridge, np.sum(~fold, dtype=dtype), dtype.type(len(mean))
        return Projection(mean, axes, one_at_a_time(metric_change)(within, between, *numbers))

    nobody = np.zeros(len(people), bool)
    return Learned(without(nobody), [*map(without, folds)], vectors, means, variance)


def learn(
    rule: Metric,
    training: TrainingSet,
    terms: Terms,
    groups: tuple[Group, ...],
    jitter: Jitter,
    folds: Sequence[np.ndarray] = (),
) -> list[Learned]:
    """Returns the metric of each of `feature_map.blocks`, with and without each fold's people.

    Costs O(images dims rank), and O(rank^3) more for each fold, which keeps the same axes.
    """
    vectors = on_host(
        chunked(feature_map.vectors, training.maps, terms, size=_CHUNK, groups=groups)
    )
    pairs = zip(vectors, _nuisances(training, terms, groups, jitter), strict=True)
    return [_learn_block(rule, own, training.labels, more, folds) for own, more in pairs]
