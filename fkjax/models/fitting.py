"""The three ways to get a model: `fit`, `enroll` and `remove`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fkjax import recipes
from fkjax.io.intake import Intake
from fkjax.io.notes import some, tell
from fkjax.io.pictures import as_pictures
from fkjax.io.preprocessing import Preprocessing
from fkjax.models import doubts, intake, learning, programs
from fkjax.models.labels import checked_labels
from fkjax.models.model import Background, Model, given_arrays
from fkjax.recognition.faces import Faces, prepare
from fkjax.recognition.features import Features
from fkjax.recognition.recipe import Recipe, has_metric
from fkjax.recognition.thresholds import check_rate
from fkjax.tracing import concatenate


def _allowance(teachers: int) -> float:
    """Returns how many images may join before a metric is learned again: a tenth, or a few more."""
    return min(teachers / 4, teachers / 10 + 6)


def _with_a_face(
    reader: Intake,
    pictures: Sequence[Any],
    labels: np.ndarray,
    prepared: Callable[[Iterator], Faces],
) -> tuple[Faces, np.ndarray, np.ndarray]:
    """Returns the faces, labels and places of the pictures, less photos of no face or several."""
    faceless: list[int] = []
    faces = prepared(reader.stream(pictures, faceless))
    kept = np.delete(np.arange(len(labels)), faceless)
    if not len(kept):
        raise ValueError("no image shows exactly one face; give other photos, or detect=False")
    if lost := np.setdiff1d(labels, labels[kept]).tolist():
        tell([], f"No usable image is left of {some(lost)}")
    return faces.take(kept) if faceless else faces, labels[kept], kept


def _more(
    reader: Intake, features: Features, images: Any, labels: Any, arrays: Mapping[str, Any]
) -> tuple[Faces, np.ndarray, np.ndarray]:
    """Prepares labelled images as the gallery's were. `labels` may be one label for all."""
    alone = not np.ndim(labels)
    pictures = list(as_pictures(images, None if alone else np.size(labels), reader.bands))
    names = checked_labels([labels] * len(pictures) if alone else labels, len(pictures))
    if not len(names):
        raise ValueError("images is empty: there is nobody to add")
    return _with_a_face(reader, pictures, names, lambda stream: features.prepare(stream, arrays))


def _background(given: Any, reader: Intake, like: Faces) -> tuple[Faces, np.ndarray]:
    images, labels, *rest = given
    rows = rest[0] if rest else None
    arrays = given_arrays(None, rows) if isinstance(rows, Mapping) else given_arrays(rows, None)
    try:
        if set(arrays) != set(like.arrays):
            wanted = " and ".join(like.arrays) or "images alone"
            raise ValueError(f"the gallery has {wanted}, so give the same, as its third item")
        return _more(reader, Features.unlearned((), like), images, labels, arrays)[:2]
    except ValueError as error:
        raise type(error)(f"background: {error}") from None


def fit(
    images: Any,
    labels: ArrayLike,
    *,
    recipe: Recipe | None = None,
    embeddings: ArrayLike | None = None,
    arrays: Mapping[str, ArrayLike] | None = None,
    background: tuple | None = None,
    gallery_teaches: bool = True,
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
        background: (images, labels) of other people, who teach the model and are never answers.
            With `embeddings` or `arrays`, a third item holds theirs: vectors, or all by name.
        gallery_teaches: False learns from the background alone, as a protocol of training,
            gallery and probe sets demands.
        false_accept_rate: the share of strangers that `identify`, `verify` and `compare` accept.
            None skips calibration, and the model then serves only `scores` and `predict`.
        detect: whether to find and align each face, here and in later images. None decides from
            the images. A photo of no face or several is left out, with a logged warning.
        preprocessing: a data set's `.preprocessing`, which then says how images are read.
    """
    if false_accept_rate is not None:
        check_rate(false_accept_rate)
    given = given_arrays(embeddings, arrays)
    recipe = recipes.with_arrays(recipes.default() if recipe is None else recipe, tuple(given))
    if background is None and not gallery_teaches:
        raise ValueError("gallery_teaches=False needs a background to learn from")
    if background is not None:
        if not isinstance(background, tuple | list) or len(background) not in (2, 3):
            raise ValueError("background must be a pair: (images, labels)")
        if not has_metric(recipe):
            raise ValueError(f"the recipe {recipe.name!r} cannot use a background; the default can")
    pictures = list(as_pictures(images, np.size(labels)))
    names = checked_labels(labels, len(pictures))
    learning.check_size(recipe, names, background is not None)
    reader, steps = intake.of_training(pictures, preprocessing, detect)
    size = recipe.size
    faces, names, kept = _with_a_face(reader, pictures, names, lambda x: prepare(x, size, given))
    others = None
    if background is not None:
        others = Background(*_background(background, reader, faces), not gallery_teaches)
    model = learning.learned(recipe, faces, names, false_accept_rate, steps, others)
    return doubts.told(model, kept)


def _relearned(
    model: Model, faces: Faces, labels: np.ndarray, background: Background | None
) -> Model:
    rate = model.thresholds.false_accept_rate if model.thresholds else None
    programs.make_room((len(faces), len(np.unique(labels)), background and len(background.faces)))
    return learning.learned(
        model.recipe, faces, labels, rate, model.preprocessing, background, model
    )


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

    Under a metric it only adds their templates, until the gallery has grown by about a tenth;
    then it fits again. Other recipes keep their windows and weights, and learn all else again.
    `labels` may be one label for all. A photo of no face or several is left out, with a warning.

    >>> import fkjax
    >>> images = fkjax.load_sample().images
    >>> model = fkjax.fit(images[:40:5], list("AABBCCDD"), recipe=fkjax.recipes.gda())
    >>> fkjax.enroll(model, images[40:42], "E")
    Model('GDA', 5 people, 10 images)
    """
    reader, (known, numbers) = intake.of_model(model).for_more(detect=detect), model.gallery
    given, background = given_arrays(embeddings, arrays), model.background
    new, names, kept = _more(reader, model.fitted.features, images, labels, given)
    faces, enrolled = concatenate([known, new]), model.enrolled + len(new)
    names = checked_labels(model.classes[numbers].tolist() + names.tolist(), len(faces))
    teachers = len(faces) - enrolled + (len(background.faces) if background else 0)
    settled = enrolled <= _allowance(teachers) or (background is not None and background.alone)
    if has_metric(model.recipe) and settled:
        after = learning.regrouped(model, faces, names, np.arange(len(known)))
    else:
        after = _relearned(model, faces, names, background)
    return doubts.told(after, kept, model)


def remove(model: Model, labels: ArrayLike) -> Model:
    """Returns a model that holds no image or feature of these people.

    Whatever they taught it is learned again without them.

    >>> import fkjax
    >>> images = fkjax.load_sample().images
    >>> model = fkjax.fit(images[:40:5], list("AABBCCDD"), recipe=fkjax.recipes.gda())
    >>> fkjax.remove(model, ["B"])
    Model('GDA', 3 people, 6 images)
    """
    (faces, numbers), columns = model.gallery, model.columns(labels, "labels")
    gone, first = np.isin(numbers, columns), len(numbers) - model.enrolled
    background = model.background
    if background is not None:  # Someone may have been enrolled from it.
        background = learning.without(background, model.classes[columns], faces.take(gone))
    faces, names = faces.take(~gone), model.classes[numbers[~gone]]
    taught = gone[:first].any() and not (background and background.alone)
    if has_metric(model.recipe) and not taught and background is model.background:
        return learning.regrouped(model, faces, names, np.where(gone, -1, np.cumsum(~gone) - 1))
    return _relearned(model, faces, names, background)
