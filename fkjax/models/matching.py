"""What a model says of new images. `embeddings` and `arrays` must match those given to `fit`."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fkjax.models.model import Model, named_arrays
from fkjax.recognition.faces import Faces, count_images
from fkjax.recognition.recipe import CHUNK, Evidence, score_faces

Named = Mapping[str, ArrayLike] | None


class Matches(NamedTuple):
    """Each is [images, classes]. Nothing is accepted for a blank image or for noise."""

    scores: np.ndarray
    identified: np.ndarray  # The score passes the threshold for identification.
    verified: np.ndarray  # It passes the lower one for a claimed identity.


def _scored(
    model: Model, images: Any, embeddings: ArrayLike | None, arrays: Named
) -> Iterator[tuple[Faces, np.ndarray]]:
    """Yields a chunk of probes and its scores at a time, so memory does not grow with them."""
    count = count_images(images)
    given = {name: np.asarray(a) for name, a in named_arrays(embeddings, arrays).items()}
    for name, array in given.items():
        if array.shape[:1] != (count,):
            raise ValueError(f"{name} must have a row for each of {count} images: {array.shape}")
    if not count:
        yield model.gallery.faces.take(slice(0)), np.zeros((0, len(model.classes)), np.float32)
    for start in range(0, count, CHUNK):
        rows = slice(start, start + CHUNK)
        faces = model.prepare(images[rows], {name: a[rows] for name, a in given.items()}, start)
        yield faces, score_faces(model.scorer, faces)


def _matched(
    model: Model, images: Any, embeddings: ArrayLike | None, arrays: Named
) -> Iterator[Matches]:
    limits = model.thresholds
    if limits is None:
        raise ValueError("the model has no thresholds; fit it with a false_accept_rate")
    for faces, values in _scored(model, images, embeddings, arrays):
        usable = faces.resemble(model.gallery.faces)[:, None]
        yield Matches(
            values, usable & (values >= limits.identify), usable & (values >= limits.verify)
        )


def scores(
    model: Model, images: Any, *, embeddings: ArrayLike | None = None, arrays: Named = None
) -> np.ndarray:
    """Returns [images, classes], with columns as `model.classes`. Higher is more alike."""
    return np.concatenate([values for _, values in _scored(model, images, embeddings, arrays)])


def predict(
    model: Model, images: Any, *, embeddings: ArrayLike | None = None, arrays: Named = None
) -> np.ndarray:
    """Returns the best label of each image, as it was given to `fit`, even for a stranger."""
    best = [values.argmax(1) for _, values in _scored(model, images, embeddings, arrays)]
    return model.classes[np.concatenate(best)]


def match(
    model: Model, images: Any, *, embeddings: ArrayLike | None = None, arrays: Named = None
) -> Matches:
    """Returns every score, and whether it passes each of the model's two thresholds."""
    chunks = _matched(model, images, embeddings, arrays)
    return Matches(*map(np.concatenate, zip(*chunks, strict=True)))


def identify(
    model: Model, images: Any, *, embeddings: ArrayLike | None = None, arrays: Named = None
) -> np.ndarray:
    """Returns an object array with the best label of each image, or None for a stranger."""
    best = [
        np.where(chunk.identified.any(1), chunk.scores.argmax(1), -1)
        for chunk in _matched(model, images, embeddings, arrays)
    ]
    return np.array([*model.classes.tolist(), None], object)[np.concatenate(best)]


def verify(
    model: Model,
    images: Any,
    claimed_labels: ArrayLike,
    *,
    embeddings: ArrayLike | None = None,
    arrays: Named = None,
) -> np.ndarray:
    """Returns whether each image shows the person claimed: one label for each, or one for all."""
    columns, count = model.columns(claimed_labels, "claimed_labels"), count_images(images)
    if np.ndim(claimed_labels) == 0:
        columns = np.repeat(columns, count)
    if len(columns) != count:
        raise ValueError(f"claimed_labels has {len(columns)} labels for {count} images")
    accepted = []
    for number, chunk in enumerate(_matched(model, images, embeddings, arrays)):
        claimed = columns[number * CHUNK :][:CHUNK]
        accepted.append(chunk.verified[np.arange(len(claimed)), claimed])
    return np.concatenate(accepted)


def explain(
    model: Model,
    image: ArrayLike,
    label: Any = None,
    *,
    embeddings: ArrayLike | None = None,
    arrays: Named = None,
) -> Evidence:
    """Returns the model's windows, and what each gave to one image's match with `label`.

    `label` is the best match if None. `embeddings` and `arrays` hold that image's one row.
    """
    if np.ndim(label):
        raise ValueError(f"label must be one label, not {label!r}")
    given = {name: np.asarray(a) for name, a in named_arrays(embeddings, arrays).items()}
    probe = model.prepare([image], {n: a[None] if a.ndim == 1 else a for n, a in given.items()})
    if label is None:
        column = score_faces(model.scorer, probe).argmax()
    else:
        column = model.columns(label, "label")[0]
    return model.recipe.explain(model.layout, model.state, model.gallery, probe, int(column))
