"""The model, and the three ways to get one: `fit`, `enroll` and `remove`."""

import dataclasses
from collections.abc import Mapping, Set
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.typing import ArrayLike

from fkjax import recipes
from fkjax.io.notes import some, tell
from fkjax.io.pictures import as_pictures, concrete
from fkjax.io.preprocessing import Preprocessing
from fkjax.models import intake, texture
from fkjax.recognition import calibration
from fkjax.recognition.calibration import Thresholds
from fkjax.recognition.faces import Faces, named_arrays, prepare
from fkjax.recognition.recipe import Earlier, Fitted, Recipe, learn_faces, score_faces
from fkjax.tracing import concatenate

MAX_IMAGES = 20_000
MAX_PEOPLE = 6_000
MAX_PLANES = 3 * MAX_IMAGES  # Images times bands.


class Gallery(NamedTuple):
    """The prepared training images, and each one's index in the model's classes."""

    faces: Faces
    labels: np.ndarray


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
        thresholds: the scores at which `identify` and `verify` accept; None if not calibrated.
        preprocessing: how the pictures were read and aligned, so that probes are too.
    """

    recipe: Recipe
    classes: np.ndarray
    gallery: Gallery
    fitted: Fitted
    roughness: tuple[float, float]
    thresholds: Thresholds | None
    preprocessing: Preprocessing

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


def _checked_labels(labels: Any, images: int) -> np.ndarray:
    given = np.asarray(concrete(labels, "labels"))
    if given.shape != (images,):
        raise ValueError(f"labels must hold one label for each of {images} images: {given.shape}")
    if given.dtype.kind in "OUT":
        if len({isinstance(label, str) for label in labels}) > 1:
            raise ValueError("labels mixes text with numbers or missing values; use one kind")
        given = np.array(given.tolist())
    if given.dtype.kind == "f" and not np.isfinite(given).all():
        raise ValueError("labels has NaN; give every image a label")
    values = np.array(labels, object).tolist()
    if given.dtype.kind == "f" and all(isinstance(v, int) and v >= 0 for v in values):
        given = np.array(values, np.uint64)  # NumPy makes floats of small and huge integers.
    if given.dtype.kind not in "biufUS":
        raise ValueError(f"labels must be strings or 64-bit integers, not {given.dtype}")
    if given.tolist() != values:
        raise ValueError(f"labels cannot be kept exactly as {given.dtype}; give them as strings")
    return given


def _check_size(labels: np.ndarray) -> None:
    people = len(np.unique(labels))
    if people < 2:
        raise ValueError(f"a model needs at least two people to tell apart, but there is {people}")
    if people > MAX_PEOPLE or len(labels) > MAX_IMAGES:
        raise ValueError(
            f"{len(labels):,} images of {people:,} people are past the limit of {MAX_IMAGES:,} "
            f"images and {MAX_PEOPLE:,} people; use fewer images each, or several models"
        )


def _with_a_face(faces: Faces, labels: np.ndarray, faceless: list[int]) -> tuple[Faces, np.ndarray]:
    """Leaves out the photos of no face or several."""
    kept = np.delete(np.arange(len(labels)), faceless)
    if not len(kept):
        raise ValueError("no image shows exactly one face; give other photos, or detect=False")
    if lost := np.setdiff1d(labels, labels[kept]).tolist():
        tell([], f"No usable image is left of {some(lost)}")
    return faces.take(kept), labels[kept]


def _learn(
    recipe: Recipe,
    faces: Faces,
    labels: np.ndarray,
    false_accept_rate: float | None,
    preprocessing: Preprocessing,
    before: Model | None = None,
) -> Model:
    if len(faces) * faces.images.shape[3] > MAX_PLANES:
        raise ValueError(
            f"{len(faces):,} images of {faces.images.shape[3]} bands are past the limit of "
            f"{MAX_PLANES:,} bands in all; use fewer images or bands"
        )
    classes, numbers = np.unique(labels, return_inverse=True)
    numbers, earlier = numbers.astype(np.int32), None
    if before is not None:
        index = {label: column for column, label in enumerate(before.classes.tolist())}
        places = np.array([index.get(label, -1) for label in classes.tolist()])
        earlier = Earlier(before.fitted.terms, places)
    folds = [] if false_accept_rate is None else calibration.people_folds(numbers)
    fitted, impostors = learn_faces(recipe, faces, numbers, earlier=earlier, folds=folds)
    if any(np.isnan(leaf).any() for leaf in jax.tree.leaves(fitted)):
        raise ValueError(f"the recipe {recipe.name!r} has no solution for these images")
    impostors = calibration.evened(impostors, folds, numbers)
    if false_accept_rate is None:
        thresholds = None
    elif len(classes) >= calibration.ENOUGH:
        thresholds = calibration.calibrate(impostors, false_accept_rate)
    else:
        own = np.asarray(score_faces(fitted, faces))
        thresholds = calibration.cautious(impostors, own, numbers, false_accept_rate)
    gallery, roughness = Gallery(faces, numbers), texture.bounds(faces.images)
    return Model(recipe, classes, gallery, fitted, roughness, thresholds, preprocessing)


def fit(
    images: Any,
    labels: ArrayLike,
    *,
    recipe: Recipe | None = None,
    embeddings: ArrayLike | None = None,
    arrays: Mapping[str, ArrayLike] | None = None,
    false_accept_rate: float | None = 0.01,
    detect: bool | None = None,
    preprocessing: Preprocessing | None = None,
) -> Model:
    """Learns a recogniser from labelled photos, or from images that are cropped alike.

    >>> import fkjax
    >>> data = fkjax.load_sample()
    >>> fkjax.fit(data.images[:40:5], data.labels[:40:5], recipe=fkjax.recipes.gda())
    Model('GDA', 4 people, 8 images)

    Args:
        images: [N, H, W] or [N, H, W, bands] of any real dtype and range, or a list or an iterator
            of arrays, PIL images, paths, open files or bytes. Colour arrays are RGB.
        labels: [N] strings or integers.
        recipe: one of `fkjax.recipes`, or your own; the default recipe if None.
        embeddings: [N, D] from a pretrained network: one more kernel, with a learned weight.
        arrays: further maps by name, each [N, D] or [N, height, width(, channels)].
        false_accept_rate: the share of strangers that `identify` and `verify` may accept.
            None skips calibration, and the model then serves only `scores` and `predict`.
        detect: whether to find and align each face, here and in later images. None decides from
            the images. A photo of no face or several is left out, with a logged warning.
        preprocessing: a data set's `.preprocessing`, which then says how images are read.
    """
    if false_accept_rate is not None and not 0 < false_accept_rate < 1:
        raise ValueError(f"false_accept_rate must lie between 0 and 1, not {false_accept_rate}")
    pictures = list(as_pictures(images, np.size(labels)))
    names = _checked_labels(labels, len(pictures))
    _check_size(names)
    given = given_arrays(embeddings, arrays)
    recipe = recipes.with_arrays(recipes.default() if recipe is None else recipe, tuple(given))
    reader, steps = intake.of_training(pictures, preprocessing, detect)
    faceless: list[int] = []
    faces = prepare(reader.stream(pictures, faceless), recipe.size, given)
    faces, names = _with_a_face(faces, names, faceless)
    _check_size(names)
    return _learn(recipe, faces, names, false_accept_rate, steps)


def _relearn(model: Model, faces: Faces, labels: np.ndarray) -> Model:
    _check_size(labels)
    rate = model.thresholds.false_accept_rate if model.thresholds else None
    return _learn(model.recipe, faces, labels, rate, model.preprocessing, model)


def enroll(
    model: Model,
    images: Any,
    labels: ArrayLike,
    *,
    embeddings: ArrayLike | None = None,
    arrays: Mapping[str, ArrayLike] | None = None,
    detect: bool | None = None,
) -> Model:
    """Returns a model that also knows these images, of new people or known ones.

    The windows and weights stay. All else, registration included, is learned again. `labels` may
    be one label for all. A photo of no face or several is left out, with a logged warning.

    >>> import fkjax
    >>> images = fkjax.load_sample().images
    >>> model = fkjax.fit(images[:40:5], list("AABBCCDD"), recipe=fkjax.recipes.gda())
    >>> fkjax.enroll(model, images[40:42], "E")
    Model('GDA', 5 people, 10 images)
    """
    reader = intake.of_model(model).for_more(detect=detect)
    alone = not np.ndim(labels)
    pictures = list(as_pictures(images, None if alone else np.size(labels), reader.bands))
    names = _checked_labels([labels] * len(pictures) if alone else labels, len(pictures))
    if not len(names):
        raise ValueError("images is empty: there is nobody to enroll")
    faceless: list[int] = []
    new = model.fitted.features.prepare(
        reader.stream(pictures, faceless), given_arrays(embeddings, arrays)
    )
    known, (new, names) = model.gallery.faces, _with_a_face(new, names, faceless)
    both = model.classes[model.gallery.labels].tolist() + names.tolist()
    faces = concatenate([known, new])
    return _relearn(model, faces, _checked_labels(both, len(faces)))


def remove(model: Model, labels: ArrayLike) -> Model:
    """Returns a model that holds no image or feature of these people, solved again.

    >>> import fkjax
    >>> images = fkjax.load_sample().images
    >>> model = fkjax.fit(images[:40:5], list("AABBCCDD"), recipe=fkjax.recipes.gda())
    >>> fkjax.remove(model, ["B"])
    Model('GDA', 3 people, 6 images)
    """
    kept = np.flatnonzero(~np.isin(model.gallery.labels, model.columns(labels, "labels")))
    return _relearn(
        model, model.gallery.faces.take(kept), model.classes[model.gallery.labels[kept]]
    )
