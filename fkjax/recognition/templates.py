"""A gallery under a learned metric: one unit vector for each person, and the cosine to it."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from fkjax.numerics import divide, matmul, norm, sqrt, unit
from fkjax.parallel import chunked
from fkjax.recognition import feature_map, features
from fkjax.recognition.faces import Faces
from fkjax.recognition.features import Maps
from fkjax.recognition.metric import Learned
from fkjax.recognition.parts import Group
from fkjax.recognition.recipe import CHUNK, BatchedTerms, Fitted, HeldOut
from fkjax.subspaces.metric import Projection, transform
from fkjax.tracing import AnyArray, class_means, concatenate, on_device, stack, static, take

_AT_ONCE = 1024  # People whose images are embedded together.


@jax.jit
def _embedded(
    blocks: Sequence[Array], projections: Sequence[Projection], shares: Array
) -> Float[Array, "images dims"]:
    """Returns unit vectors, in which each block's squared length is its share."""
    own = zip(blocks, projections, sqrt(jnp.asarray(shares)), strict=True)
    return unit(jnp.concatenate([unit(transform(v, p)) * length for v, p, length in own], 1))


@jax.jit
def _cosines(vectors: Array, templates: Array) -> Float[Array, "images templates"]:
    return matmul(vectors, templates.T)


def _with_room(templates: AnyArray) -> AnyArray:
    """Pads to one of eight lengths in each octave, so that few galleries need a new program."""
    step = max(64, 1 << max(len(templates).bit_length() - 4, 0))
    room = np.zeros((-len(templates) % step, templates.shape[1]), templates.dtype)
    return concatenate([templates, room])


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class MetricClassifier:
    """Scores by cosine. The metric does not depend on who is in `templates`."""

    projections: tuple[Projection, ...]  # One for each of `feature_map.blocks`.
    shares: Float[AnyArray, " blocks"]
    templates: Float[AnyArray, "room dims"]  # One for each class, then zeros.
    classes: int = static()
    groups: tuple[Group, ...] = static()

    @classmethod
    def of(
        cls, projections: Any, shares: AnyArray, templates: AnyArray, groups: tuple[Group, ...]
    ) -> "MetricClassifier":
        """Returns the classifier of templates [classes, dims]."""
        return cls(tuple(projections), shares, _with_room(templates), len(templates), groups)

    @property
    def people(self) -> Float[AnyArray, "classes dims"]:
        """Each class's template."""
        return take(self.templates, slice(self.classes))

    def blocks(self, maps: Maps, terms: BatchedTerms) -> tuple[AnyArray, ...]:
        """Returns the face kernel's feature map."""
        # Extra terms would be ignored, and missing ones repeated.
        chex.assert_shape([terms.gammas, terms.weights], (1, self.groups[-1].stop))
        return feature_map.vectors(maps, take(terms.rows, 0), groups=self.groups)

    def embed(self, maps: Maps, terms: BatchedTerms) -> Float[Array, "images dims"]:
        """Returns a unit vector for each image."""
        return _embedded(self.blocks(maps, terms), self.projections, self.shares)

    def scores(self, maps: Maps, terms: BatchedTerms) -> Float[AnyArray, "images classes"]:
        """Costs one product with each template."""
        return take(_cosines(self.embed(maps, terms), self.templates), np.s_[:, : self.classes])

    def evidence(self, halves: Maps, terms: BatchedTerms, label: int) -> dict[int, np.ndarray]:
        """Returns what each cell adds to one probe's score, as [halves, height, width] by map.

        The score is linear in the probe's maps but for its length, so these add up to it.
        """
        whole = tuple(np.asarray(own).mean(0, keepdims=True) for own in halves)
        sizes = [np.size(own.mean) for own in self.projections]
        templates = np.split(take(self.templates, label), np.cumsum(sizes)[:-1])
        vectors, result = self.blocks(whole, terms), {}
        for at, rows in enumerate(self.blocks(halves, terms)):
            mean, axes, change = take(self.projections[at], ...)
            length = norm(transform(vectors[at], self.projections[at]))
            gain = float(divide(sqrt(take(self.shares, at)), length)) / len(rows)
            pull = templates[at] + axes @ (change @ (templates[at] @ axes))
            values = (np.asarray(rows) - mean) * pull * gain
            for place in feature_map.blocks(halves, self.groups)[at]:
                own, values = np.split(values, [whole[place].size], 1)
                result[place] = own.reshape(halves[place].shape).sum(3)
        return result


def classifier(
    learned: Sequence[Learned], groups: tuple[Group, ...], labels: np.ndarray, folds: Sequence[Any]
) -> tuple[MetricClassifier, list[HeldOut]]:
    """Returns the classifier of the people who taught a metric, and each fold's impostors."""
    variances = stack([own.variance for own in learned])
    shares = divide(variances, variances.sum())
    projections, means = [own.projection for own in learned], [own.means for own in learned]
    templates = chunked(_embedded, means, projections, shares, size=CHUNK)
    held_out = []
    for number, fold in enumerate(folds):
        others, rows = [own.others[number] for own in learned], np.flatnonzero(fold[labels])
        blocks = take([own.vectors for own in learned], rows)
        vectors = np.asarray(chunked(_embedded, blocks, others, shares, size=CHUNK))
        known = np.asarray(chunked(_embedded, take(means, ~fold), others, shares, size=CHUNK))
        scores = np.full((len(rows), len(fold)), -np.inf, np.float32)
        scores[:, ~fold] = vectors @ known.T
        held_out.append(HeldOut(rows, scores, vectors))
    return MetricClassifier.of(projections, shares, templates, groups), held_out


def _blocks_of(faces: Faces, fitted: Fitted) -> tuple[AnyArray, ...]:
    maps = chunked(features.extract, faces, fitted.features)
    return fitted.discriminant.blocks(maps, fitted.terms)


def _vectors_of(faces: Faces, fitted: Fitted) -> Array:
    own = fitted.discriminant
    return _embedded(_blocks_of(faces, fitted), own.projections, own.shares)


def embed_faces(fitted: Fitted, faces: Faces) -> Float[AnyArray, "images dims"]:
    """Returns the unit vectors of prepared faces."""
    return chunked(_vectors_of, faces, fitted, size=CHUNK)


def with_gallery(fitted: Fitted, faces: Faces, labels: np.ndarray, kept: np.ndarray) -> Fitted:
    """Returns the same metric with the templates of another gallery.

    `kept` holds, for each of its classes, the class whose template in `fitted` it takes, or -1 to
    have one made from its `faces`.
    """
    old: MetricClassifier = fitted.discriminant
    templates, new = _with_room(take(old.templates, kept)), np.flatnonzero(kept < 0)
    for people in np.split(new, range(_AT_ONCE, len(new), _AT_ONCE)) if len(new) else ():
        rows = np.flatnonzero(np.isin(labels, people))
        blocks = chunked(_blocks_of, faces.take(rows), fitted, size=CHUNK)
        means = [class_means(own, np.searchsorted(people, labels[rows])) for own in blocks]
        templates[people] = chunked(_embedded, means, old.projections, old.shares, size=CHUNK)
    terms = fitted.terms._replace(batches=np.zeros(len(kept), np.int32))
    changed = dataclasses.replace(old, templates=templates, classes=len(kept))
    return on_device(Fitted(fitted.features, terms, changed))
