"""What a recipe does with its face kernel: a subspace, and a rule that scores classes in it."""

import dataclasses
import functools
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np

from fkjax.savable import savable
from fkjax.subspaces.ckfd import ckfd, fused_distances
from fkjax.subspaces.fisher import fisher
from fkjax.subspaces.gda import gda
from fkjax.subspaces.ica import ica
from fkjax.subspaces.kda import kda
from fkjax.subspaces.kpca import kpca
from fkjax.subspaces.neighbours import class_distances, pairwise_distances
from fkjax.subspaces.subspace import Subspace, membership, project

State = dict[str, jax.Array]


class Training(NamedTuple):
    """The training rows. The first of them are the landmarks."""

    kernel: jax.Array  # [rows, landmarks]
    labels: jax.Array | np.ndarray  # [rows], -1 for padding
    cells: jax.Array  # [landmarks, height, width, channels], the recipe's first map
    clean: int  # The rows before the jittered copies.

    @property
    def square(self) -> tuple[jax.Array, jax.Array]:
        """The kernel and labels of the landmarks alone."""
        return self.kernel[: self.kernel.shape[1]], jnp.asarray(self.labels[: self.kernel.shape[1]])


class Discriminant(Protocol):
    """A hashable object with two pure methods."""

    def fit(self, training: Training, classes: int) -> State:
        """Returns the arrays that `scores` needs."""

    def scores(self, state: State, kernel: jax.Array, classes: int) -> jax.Array:
        """Maps a kernel [probes, landmarks] to [probes, classes]; higher is more alike."""


@functools.partial(jax.jit, static_argnames=("discriminant", "classes"))
def fit(discriminant: Discriminant, training: Training, classes: int) -> State:
    """Returns the discriminant's state, and which classes it can recognise."""
    present = membership(training.labels, classes).any(0)
    # With one class there is no direction, and every probe would land on it.
    return {**discriminant.fit(training, classes), "present": present & (present.sum() > 1)}


@functools.partial(jax.jit, static_argnames="discriminant")
def scores(discriminant: Discriminant, state: State, kernel: jax.Array) -> jax.Array:
    """Returns [probes, classes], with minus infinity for a class that had no training image."""
    values = discriminant.scores(state, kernel, len(state["present"]))
    return jnp.where(state["present"][None, :], values, -jnp.inf)


def _project(state: State, kernel: jax.Array) -> jax.Array:
    return project(Subspace(state["coefficients"], state["offset"]), kernel)


def _neighbours(subspace: Subspace, training: Training) -> State:
    kernel, labels = training.square
    return {**subspace._asdict(), "points": project(subspace, kernel), "labels": labels}


def _nearest(state: State, kernel: jax.Array, classes: int, metric: str = "euclidean") -> jax.Array:
    distances = pairwise_distances(_project(state, kernel), state["points"], metric=metric)
    return -class_distances(distances, state["labels"], classes=classes)


@savable
@dataclasses.dataclass(frozen=True)
class KDA:
    """Regularised KDA. A person's mean image scores 1 and the average face 0.

    It alone uses the rows past the landmarks.
    """

    ridge: float = 0.1

    def fit(self, training: Training, classes: int) -> State:
        kernel, labels, _, clean = training
        return kda(kernel, labels, classes=classes, ridge=self.ridge, clean=clean)._asdict()

    def scores(self, state: State, kernel: jax.Array, classes: int) -> jax.Array:
        return _project(state, kernel)


@savable
@dataclasses.dataclass(frozen=True)
class GDA:
    """The thesis's discriminant, and minus the distance to each class's nearest image."""

    cutoff: float = 1e-3

    def fit(self, training: Training, classes: int) -> State:
        return _neighbours(gda(*training.square, classes=classes, cutoff=self.cutoff), training)

    scores = staticmethod(_nearest)


@savable
@dataclasses.dataclass(frozen=True)
class CKFD:
    """The complete kernel Fisher discriminant; `theta` weighs its regular subspace."""

    theta: float = 1.0

    def fit(self, training: Training, classes: int) -> State:
        both = ckfd(*training.square, classes=classes)
        return _neighbours(jax.tree.map(lambda *a: jnp.concatenate(a, -1), *both), training)

    def scores(self, state: State, kernel: jax.Array, classes: int) -> jax.Array:
        probes, points = (jnp.split(a, 2, 1) for a in (_project(state, kernel), state["points"]))
        regular, irregular = map(pairwise_distances, probes, points)
        labels = state["labels"]
        fused = fused_distances(regular, irregular, labels, theta=self.theta)
        # Times the number of images, so that a threshold carries over to a larger gallery.
        return -class_distances(
            fused * (labels >= 0).sum(dtype=fused.dtype), labels, classes=classes
        )


@savable
@dataclasses.dataclass(frozen=True)
class PCA:
    """Kernel PCA, which is eigenfaces on a linear kernel, and the nearest image."""

    components: int = 200

    def fit(self, training: Training, classes: int) -> State:
        components = min(self.components, training.kernel.shape[1])
        return _neighbours(kpca(*training.square, components=components), training)

    scores = staticmethod(_nearest)


@savable
@dataclasses.dataclass(frozen=True)
class Fisher:
    """LDA after PCA, which is Fisherfaces on a linear kernel, and the nearest image."""

    def fit(self, training: Training, classes: int) -> State:
        return _neighbours(fisher(*training.square, classes=classes), training)

    scores = staticmethod(_nearest)


@savable
@dataclasses.dataclass(frozen=True)
class ICA:
    """ICA in Bartlett's architecture 1 or 2, and the nearest image by cosine."""

    architecture: int = 2
    components: int = 60

    def fit(self, training: Training, classes: int) -> State:
        subspace = ica(
            *training.square,
            components=min(self.components, training.kernel.shape[1] - 1),
            architecture=self.architecture,
            vectors=training.cells.reshape(len(training.cells), -1),
        )
        return _neighbours(subspace, training)

    scores = staticmethod(functools.partial(_nearest, metric="cosine"))
