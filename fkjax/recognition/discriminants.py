"""What a recipe does with its face kernel: a subspace, and a rule that scores classes in it.

The default has a `Metric` in their place.

>>> import fkjax
>>> fkjax.recipes.mrfk(discriminant=fkjax.discriminants.KDA(ridge=0.3)).discriminant
KDA(ridge=0.3)
"""

import dataclasses
import functools
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from fkjax.recognition.metric import Metric as Metric
from fkjax.savable import savable
from fkjax.subspaces.ckfd import ckfd, fused_distances
from fkjax.subspaces.fisher import fisher
from fkjax.subspaces.gda import gda
from fkjax.subspaces.ica import ica
from fkjax.subspaces.kda import kda
from fkjax.subspaces.kpca import kpca
from fkjax.subspaces.neighbours import class_distances, pairwise_distances
from fkjax.subspaces.subspace import Subspace, membership, project
from fkjax.tracing import AnyArray, static


class Problem(NamedTuple):
    """A batch's training rows. The first of them are the landmarks."""

    kernel: Float[AnyArray, "rows landmarks"]
    labels: Int[AnyArray, " rows"]  # -1 for padding
    cells: Float[AnyArray, "landmarks height width channels"]  # The recipe's first map.
    clean: int  # The rows before the jittered copies.

    @property
    def square(self) -> tuple[AnyArray, AnyArray]:
        """The kernel and labels of the landmarks alone."""
        return self.kernel[: self.kernel.shape[1]], self.labels[: self.kernel.shape[1]]


class Neighbours(NamedTuple):
    """The landmarks in a subspace."""

    points: Float[AnyArray, "landmarks dimensions"]
    labels: Int[AnyArray, " landmarks"]


class Solution(NamedTuple):
    """What a discriminant has learned."""

    subspace: Subspace
    neighbours: Neighbours | None  # None where the coordinates are the scores.
    present: Bool[AnyArray, " classes"]  # The classes that it can recognise.


class Discriminant(Protocol):
    """A registered dataclass with two pure methods. Its fields that set no shape are traced."""

    def fit(self, problem: Problem, classes: int) -> tuple[Subspace, Neighbours | None]:
        """Returns the arrays that `scores` needs."""

    def scores(self, coordinates: Array, neighbours: Any, classes: int) -> Array:
        """Maps probes in the subspace to [probes, classes]; higher is more alike."""


@functools.partial(jax.jit, static_argnames="classes")
def solve(
    discriminant: Discriminant, problem: Problem, mask: Bool[AnyArray, " rows"], *, classes: int
) -> Solution:
    """Learns from the rows that `mask` keeps. Fits, calibration and sweeps all come here."""
    labels = jnp.where(mask, problem.labels, -1)
    present = membership(labels, classes).any(0)
    # With one class there is no direction, and every probe would land on it.
    present &= present.sum() > 1
    return Solution(*discriminant.fit(problem._replace(labels=labels), classes), present)


@jax.jit
def scores(
    discriminant: Discriminant, solution: Solution, kernel: Float[AnyArray, "probes landmarks"]
) -> Float[Array, "probes classes"]:
    """Returns every class's score, which is minus infinity if it had no training image."""
    coordinates = project(solution.subspace, kernel)
    values = discriminant.scores(coordinates, solution.neighbours, len(solution.present))
    return jnp.where(solution.present[None, :], values, -jnp.inf)


def _with_neighbours(subspace: Subspace, problem: Problem) -> tuple[Subspace, Neighbours]:
    kernel, labels = problem.square
    return subspace, Neighbours(project(subspace, kernel), labels)


def _nearest(
    coordinates: Array, neighbours: Neighbours, classes: int, metric: str = "euclidean"
) -> Array:
    distances = pairwise_distances(coordinates, neighbours.points, metric=metric)
    return -class_distances(distances, neighbours.labels, classes=classes)


@savable
@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class KDA:
    """Regularised KDA. A person's mean image scores 1 and the average face 0.

    It alone uses the rows past the landmarks.
    """

    ridge: float = 0.1

    def fit(self, problem: Problem, classes: int) -> tuple[Subspace, None]:
        kernel, labels, _, clean = problem
        return kda(kernel, labels, classes=classes, ridge=self.ridge, clean=clean), None

    def scores(self, coordinates: Array, neighbours: None, classes: int) -> Array:
        return coordinates


@savable
@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class GDA:
    """The thesis's discriminant, and minus the distance to each class's nearest image."""

    cutoff: float = 1e-3

    def fit(self, problem: Problem, classes: int) -> tuple[Subspace, Neighbours]:
        subspace = gda(*problem.square, classes=classes, cutoff=self.cutoff)
        return _with_neighbours(subspace, problem)

    scores = staticmethod(_nearest)


@savable
@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class CKFD:
    """The complete kernel Fisher discriminant; `theta` weighs its regular subspace."""

    theta: float = 1.0

    def fit(self, problem: Problem, classes: int) -> tuple[Subspace, Neighbours]:
        both = ckfd(*problem.square, classes=classes)
        return _with_neighbours(jax.tree.map(lambda *a: jnp.concatenate(a, -1), *both), problem)

    def scores(self, coordinates: Array, neighbours: Neighbours, classes: int) -> Array:
        probes, points = (jnp.split(a, 2, 1) for a in (coordinates, neighbours.points))
        regular, irregular = map(pairwise_distances, probes, points)
        labels = neighbours.labels
        fused = fused_distances(regular, irregular, labels, theta=self.theta)
        # Times the number of images, so that a threshold carries over to a larger gallery.
        return -class_distances(
            fused * (labels >= 0).sum(dtype=fused.dtype), labels, classes=classes
        )


@savable
@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class PCA:
    """Kernel PCA, which is eigenfaces on a linear kernel, and the nearest image."""

    components: int = static(200)

    def fit(self, problem: Problem, classes: int) -> tuple[Subspace, Neighbours]:
        components = min(self.components, problem.kernel.shape[1])
        return _with_neighbours(kpca(*problem.square, components=components), problem)

    scores = staticmethod(_nearest)


@savable
@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Fisher:
    """LDA after PCA, which is Fisherfaces on a linear kernel, and the nearest image."""

    def fit(self, problem: Problem, classes: int) -> tuple[Subspace, Neighbours]:
        return _with_neighbours(fisher(*problem.square, classes=classes), problem)

    scores = staticmethod(_nearest)


@savable
@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class ICA:
    """ICA in Bartlett's architecture 1 or 2, and the nearest image by cosine."""

    architecture: int = static(2)
    components: int = static(60)

    def fit(self, problem: Problem, classes: int) -> tuple[Subspace, Neighbours]:
        subspace = ica(
            *problem.square,
            components=min(self.components, problem.kernel.shape[1] - 1),
            architecture=self.architecture,
            vectors=problem.cells.reshape(len(problem.cells), -1),
        )
        return _with_neighbours(subspace, problem)

    scores = staticmethod(functools.partial(_nearest, metric="cosine"))
