"""From prepared faces to a `Model`: who teaches it, and how the rest join its gallery."""

import dataclasses

import jax
import numpy as np

from fkjax.io.identity import content_ids
from fkjax.io.notes import some, tell
from fkjax.io.preprocessing import Preprocessing
from fkjax.models import texture
from fkjax.models.labels import places
from fkjax.models.model import Background, Gallery, Model
from fkjax.recognition import batches, calibration, templates
from fkjax.recognition.faces import Faces
from fkjax.recognition.recipe import Earlier, Recipe, has_metric, learn_faces, score_faces
from fkjax.tracing import concatenate

MAX_PEOPLE, MAX_IMAGES = 100_000, 300_000  # In a gallery under a metric.
MAX_KERNEL_PEOPLE = 6_000  # Under any other recipe, which compares a probe with the images.
MAX_TEACHERS = 20_000  # Images. A metric learns from so many of a larger set.
_BANDS = 3  # Images of more bands count for more.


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
    # A template grows with the bands, as the images do.
    scale = bands if has_metric(recipe) else max(1, bands / _BANDS)
    most, images = int(most / scale), int(images / scale)
    if people > most or len(labels) > images:
        raise ValueError(
            f"{len(labels):,} images of {people:,} people are past the limit of {images:,} images "
            f"and {most:,} people{f' for {bands} bands' * (scale > 1)}; use fewer images each, or "
            + ("several models" if has_metric(recipe) else "the default recipe, which holds more")
        )


def without(background: Background | None, people: np.ndarray) -> Background | None:
    """Returns the background less anyone of these names. Numbers are not names."""
    if background is None or background.labels.dtype.kind not in "US":
        return background
    return _some_of(background, places(background.labels, people) < 0)


def _some_of(background: Background, rows: np.ndarray) -> Background:
    if rows.dtype == bool and rows.all():
        return background
    return Background(background.faces.take(rows), background.labels[rows], background.alone)


def _strangers(background: Background, gallery: Gallery, classes: np.ndarray) -> Background:
    """Leaves out whoever is in the gallery too, by name or by a shared image."""
    ids = content_ids([*gallery.faces.images, *background.faces.images])[len(gallery.labels) :]
    shared = np.isin(background.labels, background.labels[ids < len(gallery.labels)])
    rest = without(_some_of(background, ~shared), classes)
    assert rest is not None
    if gone := np.setdiff1d(background.labels, rest.labels).tolist():
        tell([], f"Left out of the background, as they are in the gallery: {some(gone)}")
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
    most = MAX_TEACHERS * _BANDS // max(_BANDS, faces.images.shape[3] ** 2)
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
    check_size(recipe, labels, background is not None, faces.images.shape[3])
    classes, numbers = np.unique(labels, return_inverse=True)
    gallery, earlier = Gallery(faces, numbers.astype(np.int32)), None
    if background is not None:
        background = _strangers(background, gallery, classes)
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
    impostors = calibration.evened(impostors, numbers)
    if false_accept_rate is None:
        thresholds = None
    elif len(people) >= calibration.ENOUGH:
        thresholds = calibration.calibrate(impostors, false_accept_rate)
    else:
        own = np.asarray(score_faces(fitted, taught))
        thresholds = calibration.cautious(impostors, own, numbers, false_accept_rate)
    if not np.array_equal(rows, np.arange(len(faces))):
        seen = np.bincount(who[rows < len(faces)], minlength=len(classes))
        whole = seen == np.bincount(gallery.labels)
        kept = np.where(whole, np.searchsorted(people, np.arange(len(classes))), -1)
        fitted = templates.with_gallery(fitted, *gallery, kept)
    if background is not None:
        background = _some_of(background, rows[rows >= len(faces)] - len(faces))
    roughness = texture.bounds(taught.images)
    return Model(recipe, classes, gallery, fitted, roughness, thresholds, preprocessing, background)


def regrouped(model: Model, faces: Faces, labels: np.ndarray, enrolled: int) -> Model:
    """Returns the model with images added to its gallery or taken from it, and the same metric."""
    check_size(model.recipe, labels, model.background is not None, faces.images.shape[3])
    classes, numbers = np.unique(labels, return_inverse=True)
    gallery, kept = Gallery(faces, numbers.astype(np.int32)), places(classes, model.classes)
    kept[np.bincount(model.gallery.labels)[kept] != np.bincount(numbers)] = -1
    fitted = templates.with_gallery(model.fitted, *gallery, kept)
    return dataclasses.replace(
        model, classes=classes, gallery=gallery, fitted=fitted, enrolled=enrolled
    )
