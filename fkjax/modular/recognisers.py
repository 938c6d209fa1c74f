"""The two modular recognisers, as recipes.

Their subspaces follow from the gallery in seconds but would be a hundred times its size, so a model
stores none of them: they are computed when it first scores.
"""

import dataclasses
import math
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
import scipy.linalg  # noqa: F401  JAX's LAPACK, which must be loaded to be limited.

from fkjax.io import limits
from fkjax.modular import pooled, voting, weights
from fkjax.modular.modules import Blocks, Modules, cell_totals, pixel_numbers
from fkjax.numerics import divide
from fkjax.parallel import one_blas_thread
from fkjax.recognition.calibration import held_out_scores
from fkjax.recognition.faces import Faces, Gallery
from fkjax.recognition.maps import Map
from fkjax.recognition.recipe import Arrays, Earlier, Evidence, Recipe, Scorer
from fkjax.savable import savable
from fkjax.subspaces.neighbours import class_distances, pairwise_distances

SIZE = (64, 64)


@savable
@dataclasses.dataclass(frozen=True)
class ModularPCA:
    """One PCA basis pooled over all modules. The score is minus the mean L1 distance in it.

    Attributes:
        name: a short name for tables.
        map: what is cut into modules.
        modules: how it is cut.
        components: the dimensions kept of each module.
        size: rows and columns that every image is resized to.
    """

    name: str
    map: Map
    modules: Modules = dataclasses.field(default_factory=Blocks)
    components: int = 16
    size: tuple[int, int] = SIZE

    def __post_init__(self) -> None:
        _require_positive(components=self.components)

    def select(self, gallery: Gallery, earlier: Earlier | None = None) -> Arrays:
        """Returns no layout, as the modules are fixed, once they are seen to fit the map."""
        self.modules.place(_shape(gallery, self.map))
        return {}

    def solve(
        self, layout: Arrays, gallery: Gallery, folds: Sequence[np.ndarray]
    ) -> tuple[Arrays, list[np.ndarray]]:
        """Returns no state, and each fold's scores as strangers."""
        return _strangers_only(self, gallery, folds)

    def _projection(self, gallery: Gallery) -> Callable[[Faces], jax.Array]:
        pixels = pixel_numbers(self.modules, _shape(gallery, self.map))
        basis = pooled.pooled_pca(gallery.faces.map(self.map), pixels, components=self.components)
        return lambda faces: pooled.pooled_coordinates(basis, faces.map(self.map), pixels)

    def scorer(self, layout: Arrays, state: Arrays, gallery: Gallery) -> Scorer:
        """Returns the function that scores probes by each class's nearest image."""
        project = self._projection(gallery)
        known = project(gallery.faces).reshape(len(gallery.faces), -1)

        def score(probes: Faces) -> jax.Array:
            far = pairwise_distances(project(probes).reshape(len(probes), -1), known, metric="l1")
            return class_distances(far, gallery.labels, classes=gallery.classes) / -known.shape[1]

        return score

    def explain(
        self, layout: Arrays, state: Arrays, gallery: Gallery, probe: Faces, label: int
    ) -> Evidence:
        """Returns how much nearer each module is to the matched image than to the average one."""
        project = self._projection(gallery)
        far = np.abs(np.asarray(project(gallery.faces)) - np.asarray(project(probe))).sum(2)
        own = far[gallery.labels == label]
        gains = far.mean(0) - own[own.sum(1).argmin()]
        return _evidence(self.modules, gallery, {self.map: gains})


@savable
@dataclasses.dataclass(frozen=True)
class ModuleVote:
    """A subspace and a nearest-neighbour vote for each module. The score is the share of votes.

    Attributes:
        name: a short name for tables.
        maps: each is cut into modules of its own, and their vote shares are averaged.
        modules: how they are cut.
        method: "pca", or "kpca" or "gda" on a Gaussian kernel.
        components: the dimensions that PCA and kernel PCA keep.
        neighbours: how many nearest images share a module's vote.
        flow: a map of the same height and width, on which optical flow is measured for adaptive
            weights. With None every module counts the same.
        bandwidth: 2 sigma^2, in units of a module's mean squared distance between images.
        landmarks: the most images that kernel PCA finds its directions on.
        size: rows and columns that every image is resized to.
    """

    name: str
    maps: tuple[Map, ...]
    modules: Modules = dataclasses.field(default_factory=Blocks)
    method: str = "pca"
    components: int = 16
    neighbours: int = 1
    flow: Map | None = None
    bandwidth: float = 1.0
    landmarks: int = 128
    size: tuple[int, int] = SIZE

    def __post_init__(self) -> None:
        if not self.maps:
            raise ValueError("maps is empty; give at least one map")
        _require_positive(
            components=self.components,
            neighbours=self.neighbours,
            bandwidth=self.bandwidth,
            landmarks=self.landmarks,
        )
        voting.check_method(self.method)

    def select(self, gallery: Gallery, earlier: Earlier | None = None) -> Arrays:
        """Returns no layout, as the modules are fixed, once they are seen to fit map and memory."""
        shapes = [_shape(gallery, kind) for kind in self.maps]
        if self.flow and {*shapes} != {_shape(gallery, self.flow)}:
            raise ValueError(
                f"flow is a map of {_shape(gallery, self.flow)} but maps are of {shapes}; give "
                "them one height and width"
            )
        modules, images = sum(len(self.modules.place(s)) for s in shapes), len(gallery.faces)
        dense = self.method == "gda"  # It keeps coefficients as well, and factorises all images.
        numbers = modules * 2 * gallery.classes + 6 * images if dense else modules * self.components
        limits.check_memory(
            4 * images * numbers, f"Give {self.name} fewer images, modules or components."
        )
        return {}

    def solve(
        self, layout: Arrays, gallery: Gallery, folds: Sequence[np.ndarray]
    ) -> tuple[Arrays, list[np.ndarray]]:
        """Returns no state, and each fold's scores as strangers."""
        return _strangers_only(self, gallery, folds)

    def _committee(
        self, gallery: Gallery, kind: Map
    ) -> tuple[voting.Committee, Callable[[Faces], jax.Array]]:
        """Returns one map's voters, and the function that weighs them: [modules, probes]."""
        pixels = pixel_numbers(self.modules, _shape(gallery, kind))
        # BLAS threads spin on matrices this small: thirty times slower on a busy machine.
        with one_blas_thread():
            committee = voting.fit_committee(
                gallery.faces.map(kind),
                gallery.labels,
                pixels,
                method=self.method,
                components=self.components,
                classes=gallery.classes,
                bandwidth=self.bandwidth,
                landmarks=self.landmarks,
            )
            jax.block_until_ready(committee)
        if (flow := self.flow) is None:
            return committee, lambda probes: jnp.ones((len(pixels), len(probes)))
        face = weights.fit_face_model(
            committee, gallery.faces.map(flow), neighbours=self.neighbours
        )
        return committee, lambda probes: weights.adaptive_weights(face, probes.map(flow), pixels)

    def scorer(self, layout: Arrays, state: Arrays, gallery: Gallery) -> Scorer:
        """Returns the function that counts the votes."""
        committees = [(kind, *self._committee(gallery, kind)) for kind in self.maps]

        def score(probes: Faces) -> jax.Array:
            shares = [
                voting.vote_shares(
                    committee,
                    probes.map(kind),
                    weigh(probes),
                    classes=gallery.classes,
                    neighbours=self.neighbours,
                )
                for kind, committee, weigh in committees
            ]
            return jnp.stack(shares).mean(0)

        return score

    def explain(
        self, layout: Arrays, state: Arrays, gallery: Gallery, probe: Faces, label: int
    ) -> Evidence:
        """Returns each cell's weighted votes for the class, less what chance would give."""
        chance, gains = np.mean(gallery.labels == label), {}
        for kind in self.maps:
            committee, weigh = self._committee(gallery, kind)
            votes = voting.votes_for(committee, probe.map(kind), label, neighbours=self.neighbours)
            weight = np.asarray(weigh(probe))[:, 0]
            gains[kind] = (np.asarray(votes)[:, 0] - chance) * weight / weight.sum()
        return _evidence(self.modules, gallery, gains)


def _require_positive(**values: float) -> None:
    for name, value in values.items():
        if not 0 < value < math.inf:
            raise ValueError(f"{name} must be a positive number, not {value}")


def _shape(gallery: Gallery, kind: Map) -> tuple[int, ...]:
    return gallery.faces.map(kind).shape[1:3]


def _strangers_only(
    recipe: Recipe, gallery: Gallery, folds: Sequence[np.ndarray]
) -> tuple[Arrays, list[np.ndarray]]:
    return {}, [held_out_scores(recipe, {}, gallery, fold) for fold in folds]


def _evidence(modules: Modules, gallery: Gallery, gains: dict[Map, np.ndarray]) -> Evidence:
    """Turns each map's values for its modules into shares for their cells."""
    cells = {kind: cell_totals(modules, _shape(gallery, kind), gains[kind]) for kind in gains}
    boxes, totals = map(np.concatenate, zip(*cells.values(), strict=True))
    names = tuple(kind.name for kind, (_, values) in cells.items() for _ in values)
    return Evidence(names, boxes, np.asarray(divide(totals, np.abs(totals).sum())))
