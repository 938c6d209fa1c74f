"""What a fitted recogniser holds."""

import dataclasses
from collections.abc import Mapping, Set
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fkjax.io.pictures import concrete
from fkjax.io.preprocessing import Preprocessing
from fkjax.recognition.faces import Faces, named_arrays
from fkjax.recognition.recipe import Fitted, Recipe
from fkjax.recognition.suspects import Doubts
from fkjax.recognition.thresholds import Thresholds


class Gallery(NamedTuple):
    """The prepared training images, and each one's index in the model's classes."""

    faces: Faces
    labels: np.ndarray


class Background(NamedTuple):
    """People who teach a model, and are never its answers."""

    faces: Faces
    labels: np.ndarray  # As they were given.
    alone: bool  # Whether they teach without the gallery.


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A fitted recogniser. It holds its training images, so treat it as biometric data.

    >>> import fkjax
    >>> images = fkjax.load_sample().images
    >>> model = fkjax.fit(images[:40:5], list("AABBCCDD"), recipe=fkjax.recipes.gda())
    >>> model.classes.tolist()
    ['A', 'B', 'C', 'D']

    Attributes:
        recipe: how it was learned.
        classes: [classes], the labels as given, sorted; the columns of `scores`.
        gallery: the prepared training images, from which `enroll` and `remove` learn again.
        fitted: all that was learned, as a pytree for `fkjax.apply`.
        roughness: the bounds outside which a probe is a blank or noise.
        thresholds: the scores at which it accepts a face; None if it was not calibrated.
        preprocessing: how the pictures were read and aligned, so that probes are too.
        background: the people who only teach it, or None.
        enrolled: how many of the gallery's last images came after it last learned.
        doubts: the labels that look wrong, with whom they resemble.
    """

    recipe: Recipe
    classes: np.ndarray
    gallery: Gallery
    fitted: Fitted
    roughness: tuple[float, float]
    thresholds: Thresholds | None
    preprocessing: Preprocessing
    background: Background | None = None
    enrolled: int = 0
    doubts: Doubts = dataclasses.field(default_factory=Doubts.none)

    @property
    def suspects(self) -> np.ndarray:
        """The rows of `gallery` whose label looks wrong, in rising order.

        Rows count the images given to `fit` and then to each `enroll`, less any photo that was left
        out for having no face or several, and less the people since removed.
        """
        return self.doubts.images

    def __repr__(self) -> str:
        people, images = len(self.classes), len(self.gallery.faces)
        return f"Model({self.recipe.name!r}, {people} people, {images} images)"

    def columns(self, labels: ArrayLike, name: str) -> np.ndarray:
        """Returns each label's index in `classes`, or raises if the model does not know it."""
        index = {label: column for column, label in enumerate(self.classes.tolist())}
        given = np.array(list(labels) if isinstance(labels, Set) else labels, object, ndmin=1)
        if given.ndim != 1:
            raise ValueError(f"{name} must be a label or a list of labels, not {given.shape}")
        wanted = given.tolist()
        for label in wanted:
            if label not in index:
                raise ValueError(f"{name}: the model does not know {label!r}")
        return np.array([index[label] for label in wanted], dtype=int)


def given_arrays(
    embeddings: ArrayLike | None, arrays: Mapping[str, ArrayLike] | None
) -> dict[str, np.ndarray]:
    """Returns `named_arrays` in NumPy, and refuses any that is traced."""
    return {name: concrete(a, name) for name, a in named_arrays(embeddings, arrays).items()}
