"""The two modular recognisers, as recipes. Their modules are fixed, so they choose no terms."""

import dataclasses
import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from fkjax.io import limits
from fkjax.modular import pooled, voting, weights
from fkjax.modular.modules import Blocks, Modules, cell_totals, pixel_numbers
from fkjax.parallel import one_at_a_time, one_blas_thread
from fkjax.recognition.calibration import held_out_scores
from fkjax.recognition.features import Extraction, Maps, TrainingSet
from fkjax.recognition.maps import Map
from fkjax.recognition.recipe import Earlier, Evidence, Fitted, HeldOut
from fkjax.savable import savable
from fkjax.subspaces.neighbours import class_distances, pairwise_distances
from fkjax.subspaces.subspace import Subspace
from fkjax.tracing import AnyArray, check_positive, static

SIZE = (64, 64)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class PooledClassifier:
    """The training images in the pooled basis."""

    pixels: Int[AnyArray, "modules pixels"]  # Each module's places in the map.
    basis: Subspace
    points: Float[AnyArray, "images modules components"]
    labels: Int[AnyArray, " images"]
    classes: int = static()

    @jax.jit
    def scores(self, maps: Maps, terms: None) -> Float[Array, "images classes"]:
        """Returns minus the mean L1 distance to each class's nearest image."""
        points = pooled.pooled_coordinates(self.basis, maps[0], self.pixels)
        probes, known = (rows.reshape(len(rows), -1) for rows in (points, self.points))
        far = pairwise_distances(probes, known, metric="l1")
        return class_distances(far, self.labels, classes=self.classes) / -known.shape[1]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class VotingClassifier:
    """Every module's voter, on each map."""

    committees: tuple[voting.Committee, ...]
    face_models: tuple[weights.FaceModel, ...]  # Empty if all modules count the same.
    classes: int = static()
    neighbours: int = static()

    def weigh(self, number: int, maps: Maps) -> Float[Array, "modules images"]:
        """Returns how much one committee's modules count. Flow is measured on the last map."""
        pixels = self.committees[number].voters.pixels
        if not self.face_models:
            return jnp.ones((len(pixels), len(maps[0])), maps[0].dtype)
        return weights.adaptive_weights(self.face_models[number], maps[-1], pixels)

    @jax.jit
    def scores(self, maps: Maps, terms: None) -> Float[Array, "images classes"]:
        """Returns each class's share of the votes, as a mean over the maps."""
        count = functools.partial(
            voting.vote_shares, classes=self.classes, neighbours=self.neighbours
        )
        shares = [count(c, maps[n], self.weigh(n, maps)) for n, c in enumerate(self.committees)]
        return jnp.stack(shares).mean(0)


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
        check_positive(self, "components")

    @property
    def extraction(self) -> Extraction:
        """The one map."""
        return Extraction((self.map,))

    def select(self, training: TrainingSet, earlier: Earlier | None = None) -> None:
        """Chooses nothing."""

    def solve(
        self, training: TrainingSet, terms: None, folds: Sequence[np.ndarray] = ()
    ) -> tuple[PooledClassifier, list[HeldOut]]:
        """Returns the basis with the training images in it, and each fold's scores."""
        impostors = [held_out_scores(self, training, terms, fold) for fold in folds]
        (maps,) = training.maps
        pixels = pixel_numbers(self.modules, maps.shape[1:3])
        basis = one_at_a_time(pooled.pooled_pca)(maps, pixels, components=self.components)
        points = pooled.pooled_coordinates(basis, maps, pixels)
        return PooledClassifier(pixels, basis, points, training.labels, training.classes), impostors

    def explain(self, fitted: Fitted, labels: np.ndarray, maps: Maps, label: int) -> Evidence:
        """Returns how much nearer each module is to the matched image than to the average one."""
        known = fitted.discriminant
        point = pooled.pooled_coordinates(known.basis, maps[0], known.pixels)
        far = np.abs(np.asarray(known.points) - np.asarray(point)).sum(2)
        own = far[labels == label]
        return _evidence(self.modules, (self.map,), maps, [far.mean(0) - own[own.sum(1).argmin()]])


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
        check_positive(self, "components", "neighbours", "bandwidth", "landmarks")
        voting.check_method(self.method)

    @property
    def extraction(self) -> Extraction:
        """The maps that vote, and then any for the flow."""
        return Extraction((*self.maps, self.flow) if self.flow else tuple(self.maps))

    def select(self, training: TrainingSet, earlier: Earlier | None = None) -> None:
        """Chooses nothing, but checks that the modules fit their maps and the memory."""
        shapes = [maps.shape[1:3] for maps in training.maps]
        if self.flow and len({*shapes}) > 1:
            raise ValueError(
                f"flow is a map of {shapes[-1]} but maps are of {shapes[:-1]}; give them one "
                "height and width"
            )
        modules = sum(len(self.modules.place(shape)) for shape in shapes[: len(self.maps)])
        images, classes = len(training.labels), training.classes
        dense = self.method == "gda"  # It keeps coefficients as well, and factorises all images.
        numbers = modules * 2 * classes + 6 * images if dense else modules * self.components
        limits.check_memory(
            4 * images * numbers, f"Give {self.name} fewer images, modules or components."
        )

    def solve(
        self, training: TrainingSet, terms: None, folds: Sequence[np.ndarray] = ()
    ) -> tuple[VotingClassifier, list[HeldOut]]:
        """Returns the voters, and each fold's scores."""
        impostors = [held_out_scores(self, training, terms, fold) for fold in folds]
        fit = functools.partial(
            one_at_a_time(voting.fit_committee),
            method=self.method,
            components=self.components,
            classes=training.classes,
            bandwidth=self.bandwidth,
            landmarks=self.landmarks,
        )
        # BLAS threads spin on matrices this small: thirty times slower on a busy machine.
        with one_blas_thread():
            committees = tuple(
                fit(maps, training.labels, pixel_numbers(self.modules, maps.shape[1:3]))
                for maps in training.maps[: len(self.maps)]
            )
            jax.block_until_ready(committees)
        face_models = tuple(
            weights.fit_face_model(committee, training.maps[-1], neighbours=self.neighbours)
            for committee in committees
            if self.flow
        )
        voters = VotingClassifier(committees, face_models, training.classes, self.neighbours)
        return voters, impostors

    def explain(self, fitted: Fitted, labels: np.ndarray, maps: Maps, label: int) -> Evidence:
        """Returns each cell's weighted votes for the class, less what chance would give."""
        chance, gains = np.mean(labels == label), []
        for number, committee in enumerate(fitted.discriminant.committees):
            votes = voting.votes_for(committee, maps[number], label, neighbours=self.neighbours)
            weight = np.asarray(fitted.discriminant.weigh(number, maps))[:, 0]
            gains.append((np.asarray(votes)[:, 0] - chance) * weight / weight.sum())
        return _evidence(self.modules, self.maps, maps, gains)


def _evidence(
    modules: Modules, kinds: Sequence[Map], maps: Maps, gains: Sequence[np.ndarray]
) -> Evidence:
    """Turns each map's gains for its modules into shares for their cells."""
    cells = [cell_totals(modules, m.shape[1:3], own) for m, own in zip(maps, gains, strict=False)]
    names = tuple(kind.name for kind, (boxes, _) in zip(kinds, cells, strict=True) for _ in boxes)
    return Evidence.of_gains(names, *map(np.concatenate, zip(*cells, strict=True)))
