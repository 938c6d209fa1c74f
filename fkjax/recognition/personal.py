"""One person against a sample of the rest (section 6.1.1): a face kernel and a KFD for each person.

Each person is a batch of their own. Samples and the bandwidth follow from the training set as it
stands, so a removed person leaves nothing in them.
"""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float, Int

from fkjax.io import limits
from fkjax.kernels.face_kernel import Terms, face_kernel, mean_distances
from fkjax.kernels.regions import Size, sliding_regions
from fkjax.numerics import divide
from fkjax.parallel import chunked, one_at_a_time
from fkjax.recognition.batches import ranks
from fkjax.recognition.calibration import held_out_scores
from fkjax.recognition.features import Extraction, Maps, TrainingSet
from fkjax.recognition.maps import Intensity, Map
from fkjax.recognition.recipe import BatchedTerms, Earlier, Evidence, Fitted, HeldOut, boxes_of
from fkjax.savable import savable
from fkjax.selection.criteria import Criterion, KernelCriterion
from fkjax.selection.windows import select_windows
from fkjax.subspaces.fisher import kfd
from fkjax.subspaces.subspace import Subspace, project
from fkjax.tracing import AnyArray, check_positive, on_host, static, take, traced

_PEOPLE_AT_ONCE = 8  # So the programs and their memory do not grow with the gallery.


def samples(labels: np.ndarray, size: int) -> np.ndarray:
    """Returns the images [classes, at most `size`] on which each person's kernel is learned.

    The person's own come first. The rest are one image each of the people who follow them in a
    fixed shuffle, then a second image each, and so on. If not all fit, their own fill at most half.
    """
    size = min(size, len(labels))
    people = np.random.default_rng(0).permutation(labels.max() + 1)
    places, turns = np.argsort(people)[labels], ranks(labels) * len(people)
    rows = np.empty((len(people), size), np.int32)
    for place, person in enumerate(people):
        own = np.flatnonzero(labels == person)
        count = min(len(own), max(size // 2, size - (len(labels) - len(own))))
        others = np.flatnonzero(labels != person)
        others = others[np.argsort((turns + (places - place) % len(people))[others])]
        spread = np.linspace(0, len(own) - 1, count).round().astype(int)
        rows[person] = np.concatenate([own[spread], others[: size - count]])
    return rows


def _for_people(function: Callable[..., Any], people: tuple, *shared: Any, **options: Any) -> Any:
    """Stacks `function(maps[rows], *own, *rest, **options)`, a person at a time.

    `people` is (rows, *own), each with a leading axis of people, and `shared` is (maps, *rest).
    """
    size = _PEOPLE_AT_ONCE * jax.local_device_count()
    return chunked(_gather, people, *shared, size=size, call=(function, *options.items()))


def _gather(people: tuple, maps: AnyArray, *rest: Any, call: tuple) -> Any:
    """Stays outside `jit`, so that the program does not depend on the size of the gallery."""
    return _each(call, (take(maps, people[0]), *people[1:]), *rest)


@functools.partial(jax.jit, static_argnums=0)
def _each(call: tuple, people: tuple, *rest: Any) -> Any:
    function, *options = call
    return jax.lax.map(lambda own: function(*own, *rest, **dict(options)), people)


def _select(sample: Array, labels: Array, gamma: Array, **options: Any) -> Array:
    return select_windows(sample, labels, gamma, classes=2, **options).subsets[-1]


def _solve(sample: Array, labels: Array, terms: Terms, ridge: Array, window: Size) -> Subspace:
    kernel = face_kernel(sample, sample, terms, window=window)
    return one_at_a_time(kfd)(kernel, labels, ridge=ridge)


def _score(sample: Array, terms: Terms, subspace: Subspace, probes: Array, window: Size) -> Array:
    return project(subspace, face_kernel(probes, sample, terms, window=window))[:, 0]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class PersonalClassifier:
    """Projects probes on every person's discriminant."""

    maps: Float[AnyArray, "images height width channels"]  # The training set's.
    samples: Int[AnyArray, "classes sample"]  # Each person's rows of them.
    subspace: Subspace  # With a leading axis of classes.
    window: Size = static()

    def scores(self, maps: Maps, terms: BatchedTerms) -> Float[AnyArray, "images classes"]:
        """Costs a product with each person's sample for each of their windows."""
        people = self.samples, terms.rows, self.subspace
        return _for_people(_score, people, self.maps, *maps, window=self.window).T


@savable
@dataclasses.dataclass(frozen=True)
class PersonalKernel:
    """Each person has windows and a two-class kernel Fisher discriminant of their own.

    A score is the probe's projection, on which the person's mean is 1 and the sample's is -1. The
    cost grows in proportion to the number of people.

    Attributes:
        name: for tables.
        map: one of `fkjax.recognition.maps`.
        window: rows and columns, in cells of the map.
        features: how many windows each person gets.
        stride: the step between candidate windows.
        criterion: what ModSFFS maximises on the two classes.
        sample: the most images in one person's problem, their own included.
        bandwidth: a kernel is exp(-d2 / (bandwidth x the mean d2 over all windows)).
        ridge: that of `fkjax.subspaces.fisher.kfd`.
        size: rows and columns that images are resized to.
    """

    name: str = "personal"
    map: Map = dataclasses.field(default_factory=lambda: Intensity(level=2))
    window: Size = (24, 32)
    features: int = 8
    stride: int = 1
    criterion: Criterion = dataclasses.field(default_factory=KernelCriterion)
    sample: int = 81
    bandwidth: float = 8.0
    ridge: float = 1e-4
    size: tuple[int, int] = (88, 72)

    def __post_init__(self) -> None:
        for name in ("window", "size"):
            object.__setattr__(self, name, tuple(map(int, getattr(self, name))))
        check_positive(self, "features", "bandwidth", "ridge")
        if self.sample < 2:
            raise ValueError(f"sample must be at least 2, got {self.sample}")

    @property
    def extraction(self) -> Extraction:
        """The one map."""
        return Extraction((self.map,))

    def _problems(self, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns each person's sample, and its labels: 1 for that person and 0 for the rest."""
        rows = samples(labels, self.sample)
        return rows, (labels[rows] == np.arange(len(rows))[:, None]).astype(np.int32)

    def _gamma(self, training: TrainingSet) -> Array:
        distances = mean_distances(training.maps[0], window=self.window)
        return divide(1, self.bandwidth * distances.mean())

    def terms(self, training: TrainingSet, corners: AnyArray) -> BatchedTerms:
        """Returns the terms of windows [classes, features, 2] that weigh the same."""
        gamma, ones = on_host(self._gamma(training)), np.ones(corners.shape[:2], np.float32)
        _, height, width, _ = training.maps[0].shape
        boxes = boxes_of(corners, self.window, (height, width))
        return BatchedTerms(corners, gamma * ones, ones, boxes, np.arange(len(ones)))

    def select(self, training: TrainingSet, earlier: Earlier | None = None) -> BatchedTerms:
        """Returns each person's windows. Given earlier terms, searches only for newcomers."""
        (maps,), problems = training.maps, self._problems(training.labels)
        regions = sliding_regions(maps.shape[1:3], self.window, self.stride)
        if len(regions) < self.features:
            raise ValueError(
                f"features is {self.features}, but the map has only {len(regions)} such windows; "
                "ask for fewer, or give a smaller window or stride"
            )
        limits.check_memory(
            4 * len(regions) * problems[0].shape[1] ** 2,
            f"Give {self.name} a smaller sample or a larger stride.",
        )

        def search(people: np.ndarray | slice) -> AnyArray:
            options: dict = {"window": self.window, "size": self.features, "stride": self.stride}
            arguments = take(problems, people), maps, self._gamma(training)
            chosen = _for_people(_select, *arguments, criterion=self.criterion, **options)
            if not traced(chosen) and np.any(np.asarray(chosen) < 0):
                raise ValueError("the criterion is finite for too few windows; raise the bandwidth")
            return take(regions, chosen)

        if earlier is None:
            return self.terms(training, search(slice(None)))
        corners = take(earlier.terms.corners, earlier.classes)
        if (new := earlier.classes < 0).any():
            corners[new] = search(new)
        return self.terms(training, corners)

    def solve(
        self, training: TrainingSet, terms: BatchedTerms, folds: Sequence[np.ndarray] = ()
    ) -> tuple[PersonalClassifier, list[HeldOut]]:
        """Returns each person's discriminant, and the scores of people who are in no sample."""
        (maps,), (rows, labels) = training.maps, self._problems(training.labels)
        people = rows, labels, terms.rows
        subspace = _for_people(_solve, people, maps, self.ridge, window=self.window)
        impostors = [held_out_scores(self, training, terms, fold) for fold in folds]
        return PersonalClassifier(maps, rows, subspace, self.window), impostors

    def explain(
        self,
        fitted: Fitted[BatchedTerms, PersonalClassifier],
        labels: np.ndarray,
        maps: Maps,
        label: int,
    ) -> Evidence:
        """A score is a sum over windows. A share is a window's term, less its mean on the rest."""
        own = fitted.discriminant
        rows, terms, subspace = take((own.samples, fitted.terms.rows, own.subspace), label)
        sample = take(own.maps, rows)
        faces = np.concatenate([maps[0], sample[labels[rows] != label]])
        singles = (take(terms, slice(at, at + 1)) for at in range(self.features))
        kernels = np.stack([face_kernel(faces, sample, t, window=self.window) for t in singles])
        gains = (kernels[:, 0] - kernels[:, 1:].mean(1)) @ subspace.coefficients[:, 0]
        boxes = take(fitted.terms.boxes, label)
        return Evidence.of_gains((self.map.name,) * self.features, boxes, gains)
