"""What a recipe is: frozen data that tells the one `fit` how to learn and how to score."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import jax
import numpy as np

from fkjax.recognition.faces import Faces, Gallery

Arrays = dict[str, np.ndarray]
Scorer = Callable[[Faces], jax.Array | np.ndarray]

CHUNK = 256
_SMALL_CHUNK = 16


class Earlier(NamedTuple):
    """The layout of the model that `enroll` or `remove` started from.

    Attributes:
        layout: what `Recipe.select` returned for that model.
        classes: [classes], each present class's index in that model, or -1 for a new person.
    """

    layout: Arrays
    classes: np.ndarray


class Evidence(NamedTuple):
    """Where a model looked, and what each place gave to one match.

    Attributes:
        names: the map of each window.
        boxes: [windows, 4] as top, left, height and width, in fractions of the image.
        shares: [windows], signed; their absolute values sum to one.
    """

    names: tuple[str, ...]
    boxes: np.ndarray
    shares: np.ndarray


class Recipe(Protocol):
    """A hashable frozen dataclass, marked `savable`, that learns in two steps."""

    @property
    def name(self) -> str:
        """A short name for tables."""

    @property
    def size(self) -> tuple[int, int]:
        """Rows and columns that every image is resized to."""

    def select(self, gallery: Gallery, earlier: Earlier | None = None) -> Arrays:
        """Returns the layout: where to look. Given an earlier one, keeps its windows."""

    def solve(
        self, layout: Arrays, gallery: Gallery, folds: Sequence[np.ndarray]
    ) -> tuple[Arrays, list[np.ndarray]]:
        """Returns the state learned from the gallery, and strangers' scores for calibration.

        Each fold is a bool [classes] of people to hold out. Its result is [their images, classes]:
        their scores under a state learned without them, minus infinity in held-out columns.
        """

    def scorer(self, layout: Arrays, state: Arrays, gallery: Gallery) -> Scorer:
        """Returns a function from a fixed-size chunk of probes to scores [probes, classes]."""

    def explain(
        self, layout: Arrays, state: Arrays, gallery: Gallery, probe: Faces, label: int
    ) -> Evidence:
        """Returns what each window gave to the match of one probe with class `label`."""


def score_faces(scorer: Scorer, faces: Faces) -> np.ndarray:
    """Returns [probes, classes]. Chunks have one of two sizes, so a new count compiles nothing."""
    results, start = [], 0
    while start < len(faces):
        left = len(faces) - start
        size = CHUNK if left > 4 * _SMALL_CHUNK else _SMALL_CHUNK
        rows = np.minimum(np.arange(start, start + size), len(faces) - 1)
        results.append(np.asarray(scorer(faces.take(rows)))[:left])
        start += size
    return np.concatenate(results)
