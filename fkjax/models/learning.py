"""From prepared faces to a `Model`: who teaches it, and how the rest join its gallery."""

import dataclasses

import jax
import numpy as np

from fkjax.io.identity import content_ids
from fkjax.io.notes import some, tell
from fkjax.io.preprocessing import Preprocessing
from fkjax.models import doubts, texture, trust
from fkjax.models.labels import places
from fkjax.models.model import Background, Gallery, Model
from fkjax.recognition import batches, calibration, templates
from fkjax.recognition.faces import Faces
from fkjax.recognition.recipe import Earlier, Recipe, has_metric, learn_faces
from fkjax.recognition.suspects import Doubts
from fkjax.tracing import concatenate, take

MAX_PEOPLE, MAX_IMAGES = 100_000, 300_000  # In a gallery under a metric.
MAX_KERNEL_PEOPLE = 6_000  # Under any other recipe, which compares a probe with the images.
MAX_TEACHERS = 20_000  # Images. A metric learns from so many of a larger set.
_BANDS = 3  # Images of more bands count for more.
_TEXTURES = 1024  # Images enough to tell how rough a face can be.


def check_size(recipe: Recipe, labels: np.ndarray, background: bool, bands: int = 1) -> None:
    """Refuses a gallery that is too small to learn from, or too large to hold."""
    people = len(np.unique(labels))
    if people < 2 - background:
        raise ValueError(
            "a model needs at least one person"
            if background
            else f"a model needs at least two people to tell apart, but there is {people}; with "
            "background people, one is enough"
        )
    most, images = (
        (MAX_PEOPLE, MAX_IMAGES) if has_metric(recipe) else (MAX_KERNEL_PEOPLE, MAX_TEACHERS)
    )
    scale = bands if has_metric(recipe) else max(1, bands / _BANDS)
    # The templates of colour images are half as long again, and a file must hold them.
    most, images = most // (2 if bands > 1 and has_metric(recipe) else 1), int(images / scale)
    if people > most or len(labels) > images:
        raise ValueError(
            f"{len(labels):,} images of {people:,} people are past the limit of {images:,} images "
            f"and {most:,} people{f' for {bands} bands' * (scale > 1)}; use fewer images each, or "
            + ("several models" if has_metric(recipe) else "the default recipe, which holds more")
        )


def without(background: Background, people: np.ndarray, faces: Faces) -> Background:
    """Returns the background less anyone with one of these names or faces. Numbers name nobody."""
    ids = content_ids([*faces.images, *background.faces.images])[len(faces) :]
    shared = np.isin(background.labels, background.labels[ids < len(faces)])
    if background.labels.dtype.kind in "US":
        shared |= places(background.labels, people) >= 0
    return _some_of(background, ~shared)


def _some_of(background: Background, rows: np.ndarray) -> Background:
    if rows.dtype == bool and rows.all():
        return background
    return Background(background.faces.take(rows), background.labels[rows], background.alone)


def _strangers(
    background: Background, gallery: Gallery, classes: np.ndarray, again: bool
) -> Background | None:
    """Leaves out whoever is in the gallery too, by name or by a shared image.

    A model that learns `again` does with what is left, so that nobody's removal is refused.
    """
    rest = without(background, classes, gallery.faces)
    if gone := np.setdiff1d(background.labels, rest.labels).tolist():
        tell([], f"Left out of the background, as they are in the gallery: {some(gone)}")
    if again and not background.alone:
        return rest if len(rest.labels) else None
    if len(np.unique(rest.labels)) < 2:
        raise ValueError("the background needs at least two people who are not in the gallery")
    return rest


def _teachers(
    gallery: Gallery, background: Background | None
) -> tuple[Faces, np.ndarray, np.ndarray]:
    """Returns the faces to learn from, their people, and their rows of the gallery and background.

    The gallery's people keep their numbers, and the background's follow.
    """
    everyone, faces = gallery.labels, gallery.faces
    if background is not None:
        others = np.unique(background.labels, return_inverse=True)[1] + everyone.max() + 1
        everyone, faces = np.append(everyone, others), concatenate([faces, background.faces])
    first = len(gallery.labels) if background is not None and background.alone else 0
    most = MAX_TEACHERS * _BANDS // max(_BANDS, faces.images.shape[3])
    rows = first + batches.sample(everyone[first:], most)
    return faces.take(rows), everyone[rows], rows


def learned(
    recipe: Recipe,
    faces: Faces,
    labels: np.ndarray,
    false_accept_rate: float | None,
    preprocessing: Preprocessing,
    background: Background | None = None,
    before: Model | None = None,
) -> Model:
    """Returns a new model. A recipe without a metric keeps the windows that it had `before`."""
    classes, numbers = np.unique(labels, return_inverse=True)
    gallery, earlier = Gallery(faces, numbers.astype(np.int32)), None
    if background is not None:
        background = _strangers(background, gallery, classes, before is not None)
    check_size(recipe, labels, background is not None, faces.images.shape[3])
    taught, who, rows = faces, gallery.labels, np.arange(len(faces))
    if has_metric(recipe):
        taught, who, rows = _teachers(gallery, background)
    elif before is not None:
        earlier = Earlier(before.fitted.terms, places(classes, before.classes))
    people, numbers = np.unique(who, return_inverse=True)
    numbers = numbers.astype(np.int32)
    folds = [] if false_accept_rate is None else calibration.people_folds(numbers)
    fitted, impostors = learn_faces(recipe, taught, numbers, earlier=earlier, folds=folds)
    if any(np.isnan(leaf).any() for leaf in jax.tree.leaves(fitted)):
        raise ValueError(f"the recipe {recipe.name!r} has no solution for these images")
    thresholds, found = None, Doubts.none()
    if false_accept_rate is not None:
        own = Gallery(taught, numbers)
        thresholds, found = trust.calibrated(
            recipe, fitted, own, impostors, false_accept_rate, len(classes)
        )
    del impostors
    # From the teachers' numbers to the gallery's.
    mine = rows < len(faces)
    found = found.renumbered(np.where(mine, rows, -1), np.where(people < len(classes), people, -1))
    if background is not None:
        background = _some_of(background, rows[~mine] - len(faces))
    rough = texture.bounds(take(taught.images, batches.sample(numbers, _TEXTURES)))
    model = Model(
        recipe, classes, gallery, fitted, rough, thresholds, preprocessing, background, 0, found
    )
    if np.array_equal(rows, np.arange(len(faces))):
        return doubts.with_spellings(model)
    whole = np.bincount(who[mine], minlength=len(classes)) == np.bincount(gallery.labels)
    return _with_templates(
        model, np.where(whole, np.searchsorted(people, np.arange(len(classes))), -1)
    )


def _with_templates(model: Model, kept: np.ndarray) -> Model:
    """Gives a model's `fitted` and thresholds the gallery's people, as `with_gallery` does."""
    fitted = templates.with_gallery(model.fitted, *model.gallery, kept)
    model = dataclasses.replace(model, fitted=fitted)
    return doubts.with_spellings(trust.with_newcomers(model, kept))


def regrouped(model: Model, faces: Faces, labels: np.ndarray, rows: np.ndarray) -> Model:
    """Returns the model with images added to its gallery or taken from it, and the same metric.

    `rows` holds the new place of each image that it had, or -1. New images come last.
    """
    check_size(model.recipe, labels, model.background is not None, faces.images.shape[3])
    classes, numbers = np.unique(labels, return_inverse=True)
    gallery, kept = Gallery(faces, numbers.astype(np.int32)), places(classes, model.classes)
    kept[np.bincount(model.gallery.labels)[kept] != np.bincount(numbers)] = -1
    enrolled = len(faces) - int(np.sum(rows[: len(rows) - model.enrolled] >= 0))
    # More images bring a better review, but not of a teacher: a metric learns a wrong label too.
    alone = model.background is not None and model.background.alone
    again = np.setdiff1d(np.flatnonzero(kept < 0), numbers[: 0 if alone else len(faces) - enrolled])
    found = model.doubts.renumbered(rows, places(model.classes, classes)).without(numbers, again)
    changes: dict = {"classes": classes, "gallery": gallery, "enrolled": enrolled, "doubts": found}
    return _with_templates(dataclasses.replace(model, **changes), kept)
