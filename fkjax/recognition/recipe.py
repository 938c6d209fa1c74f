"""What a recipe is: frozen data that says how to learn a `Fitted`, which maps faces to scores."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Generic, NamedTuple, Protocol, TypeVar, runtime_checkable

import jax
import numpy as np
from jaxtyping import Float, Int

from fkjax.kernels.face_kernel import Terms
from fkjax.kernels.regions import Size
from fkjax.parallel import chunked
from fkjax.recognition import features
from fkjax.recognition.faces import Faces
from fkjax.recognition.features import Extraction, Features, Maps, TrainingSet
from fkjax.tracing import AnyArray, concatenate, on_device

CHUNK = 256  # Probes scored at once: enough to repay reading the landmarks' maps.


class BatchedTerms(NamedTuple):
    """A face kernel, the sum of weight x exp(-gamma d2) over windows, for each batch of people."""

    corners: Int[AnyArray, "batches windows 2"]  # Top and left, in cells of the window's map.
    gammas: Float[AnyArray, "batches windows"]
    weights: Float[AnyArray, "batches windows"]
    boxes: Float[AnyArray, "batches windows 4"]  # For pictures, as in `Evidence`.
    batches: Int[AnyArray, " classes"]  # Each person's batch.

    @property
    def rows(self) -> Terms:
        """The kernels' own terms, each with a leading axis of batches."""
        return Terms(self.corners, self.gammas, self.weights)


def boxes_of(corners: Any, window: Size, size: Size) -> Float[AnyArray, "batches windows 4"]:
    """Returns the `boxes` of windows on a map of `size`."""
    cells = concatenate([corners, np.broadcast_to(window, corners.shape)], 2)
    return cells.astype(np.float32) / np.array([[(*size, *size)]], np.float32)


class Earlier(NamedTuple):
    """The terms of the model that `enroll` or `remove` started from."""

    terms: Any
    classes: Int[np.ndarray, " classes"]  # Each class's index in that model, or -1 if it is new.


class Evidence(NamedTuple):
    """Where a model looked, and what each place gave to one match."""

    names: tuple[str, ...]  # The map of each window.
    boxes: Float[np.ndarray, "windows 4"]  # Top, left, height and width, in fractions of the image.
    shares: Float[np.ndarray, " windows"]  # Signed; their absolute values sum to one.
    # What each pixel of the prepared image gave; its absolute values sum to one too.
    heat: Float[np.ndarray, "height width"] | None = None

    @classmethod
    def of_gains(cls, names: tuple[str, ...], boxes: np.ndarray, gains: np.ndarray) -> "Evidence":
        """Scales what each window gained for a match to shares."""
        return cls(names, boxes, gains / max(np.abs(gains).sum(), np.finfo(np.float32).tiny))


class HeldOut(NamedTuple):
    """Images of people who were held out, under a discriminant that was solved without them."""

    rows: Int[np.ndarray, " images"]  # Of the training set.
    scores: Float[np.ndarray, "images classes"]  # Minus infinity for those held out.
    vectors: Float[np.ndarray, "images dims"] | None = None  # If the recipe has a metric.


class Classifier(Protocol):
    """A registered dataclass: a solved discriminant, and what it keeps of the training set."""

    def scores(self, maps: Maps, terms: Any) -> Float[AnyArray, "images classes"]:
        """Scores the probes' maps. It is pure, and higher is more alike."""


T = TypeVar("T", bound=BatchedTerms | None)
C = TypeVar("C", bound=Classifier)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Fitted(Generic[T, C]):
    """All that a recipe has learned, as a pytree of arrays. `fkjax.apply` scores with it.

    Attributes:
        features: the registration and the whitening.
        terms: `BatchedTerms`, or None for a modular recipe, which chooses no windows.
        discriminant: the metric or the subspace, with what probes are compared with.
    """

    features: Features
    terms: T
    discriminant: C


@runtime_checkable
class Recipe(Protocol):
    """A frozen dataclass, marked `savable`, whose `select` and `solve` are pure."""

    @property
    def name(self) -> str:
        """A short name for tables."""

    @property
    def size(self) -> tuple[int, int]:
        """Rows and columns that every image is resized to."""

    @property
    def extraction(self) -> Extraction:
        """The features that it learns from."""

    def select(self, training: TrainingSet, earlier: Earlier | None = None) -> BatchedTerms | None:
        """Returns where to look. Given earlier terms, keeps their windows."""

    def solve(
        self, training: TrainingSet, terms: Any, folds: Sequence[np.ndarray] = ()
    ) -> tuple[Classifier, list[HeldOut]]:
        """Returns the discriminant, and impostors' scores for calibration.

        Each fold is a bool [classes] of people to hold out.
        """

    def explain(self, fitted: Fitted, labels: np.ndarray, maps: Maps, label: int) -> Evidence:
        """Returns what each window of one probe's `maps` gave to its match with `label`.

        `labels` are the training images'. A folded map has a row for each half of the face.
        """


def has_metric(recipe: Recipe) -> bool:
    """Whether a recipe says that it can embed any face, and so change its gallery cheaply."""
    return getattr(recipe, "has_metric", False)


def learn_faces(
    recipe: Recipe,
    faces: Faces,
    labels: np.ndarray,
    *,
    terms: BatchedTerms | None = None,
    earlier: Earlier | None = None,
    folds: Sequence[np.ndarray] = (),
) -> tuple[Fitted, list[HeldOut]]:
    """Returns what a recipe learns from prepared faces, and the scores of each fold's impostors."""
    training = features.learn(recipe.extraction, faces, labels)
    terms = recipe.select(training, earlier) if terms is None else terms
    discriminant, impostors = recipe.solve(training, terms, folds)
    return on_device(Fitted(training.features, terms, discriminant)), impostors


def score_faces(fitted: Fitted, faces: Faces) -> Float[AnyArray, "images classes"]:
    """Scores prepared faces. Every recipe's probes take this way, traced or not."""
    if not len(faces):
        raise ValueError("there are no images to score")
    return chunked(_score, faces, fitted, size=CHUNK)


def _score(faces: Faces, fitted: Fitted) -> AnyArray:
    return score_maps(chunked(features.extract, faces, fitted.features), fitted)


def score_maps(maps: Maps, fitted: Fitted) -> Float[AnyArray, "images classes"]:
    """Scores maps that are at hand. Call it through `chunked`."""
    return fitted.discriminant.scores(maps, fitted.terms)
