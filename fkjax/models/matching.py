"""What a model says of new images.

`images` are what `fit` takes, or one image alone, and are read and aligned as the model's were;
`detect=False` takes them as they are. `embeddings` and `arrays` must match those given to `fit`.
A `false_accept_rate` takes the place of the model's own.
A photo of no face or several is nobody's to `identify` and `verify`, which log a warning. The
functions that cannot say so raise `fkjax.io.detect.FaceCountError`, a `ValueError`.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fkjax.models import probes, trust
from fkjax.models.model import Model
from fkjax.models.probes import Named
from fkjax.recognition import evidence, features
from fkjax.recognition.faces import Faces
from fkjax.recognition.recipe import Evidence, score_faces
from fkjax.tracing import on_host


class Matches(NamedTuple):
    """Each is [images, classes]. Nothing is accepted for a blank image or for noise."""

    scores: np.ndarray
    identified: np.ndarray  # The score passes the threshold for identification.
    verified: np.ndarray  # It passes the lower one for a claimed identity.

    @property
    def named(self) -> np.ndarray:
        """Each image's best class if that passes its threshold, and else -1."""
        best = self.scores.argmax(1)
        return np.where(self.identified[np.arange(len(best)), best], best, -1)


def _scores(model: Model, faces: Faces) -> np.ndarray:
    if not len(faces):
        return np.zeros((0, len(model.classes)), np.float32)
    return np.asarray(score_faces(model.fitted, faces))


def _matched(
    model: Model,
    images: Any,
    embeddings: ArrayLike | None,
    arrays: Named,
    detect: bool | None,
    rate: float | None,
) -> Iterator[Matches]:
    limits = trust.thresholds(model, rate)
    for faces in probes.chunks(model, images, embeddings, arrays, detect, faceless=[]):
        values = _scores(model, faces)  # A photo without its one face has become a blank.
        levels, usable = limits.levelled(values), probes.usable(model, faces)[:, None]
        yield Matches(
            values, usable & (levels > limits.identify), usable & (levels > limits.verify)
        )


def scores(
    model: Model,
    images: Any,
    *,
    embeddings: ArrayLike | None = None,
    arrays: Named = None,
    detect: bool | None = None,
) -> np.ndarray:
    """Returns [images, classes], with columns as `model.classes`. Higher is more alike.

    >>> import fkjax
    >>> images = fkjax.load_sample().images
    >>> model = fkjax.fit(images[:40:5], list("AABBCCDD"), recipe=fkjax.recipes.gda())
    >>> fkjax.scores(model, images[:3]).shape
    (3, 4)
    """
    chunks = probes.chunks(model, images, embeddings, arrays, detect)
    return np.concatenate([_scores(model, faces) for faces in chunks])


def predict(
    model: Model,
    images: Any,
    *,
    embeddings: ArrayLike | None = None,
    arrays: Named = None,
    detect: bool | None = None,
) -> np.ndarray:
    """Returns the best label of each image, as it was given to `fit`, even for a stranger.

    >>> import fkjax
    >>> images = fkjax.load_sample().images
    >>> model = fkjax.fit(images[:40:5], list("AABBCCDD"), recipe=fkjax.recipes.gda())
    >>> fkjax.predict(model, images[[4, 34]]).tolist()
    ['A', 'D']
    """
    chunks = probes.chunks(model, images, embeddings, arrays, detect)
    return model.classes[np.concatenate([_scores(model, faces).argmax(1) for faces in chunks])]


def match(
    model: Model,
    images: Any,
    *,
    embeddings: ArrayLike | None = None,
    arrays: Named = None,
    false_accept_rate: float | None = None,
    detect: bool | None = None,
) -> Matches:
    """Returns every score, and whether it passes each of the model's two thresholds."""
    chunks = _matched(model, images, embeddings, arrays, detect, false_accept_rate)
    return Matches(*map(np.concatenate, zip(*chunks, strict=True)))


def identify(
    model: Model,
    images: Any,
    *,
    embeddings: ArrayLike | None = None,
    arrays: Named = None,
    false_accept_rate: float | None = None,
    detect: bool | None = None,
) -> np.ndarray:
    """Returns an object array with the best label of each image, or None if it is nobody's.

    >>> import fkjax
    >>> images = fkjax.load_sample().images
    >>> model = fkjax.fit(images[:40:5], list("AABBCCDD"), recipe=fkjax.recipes.gda())
    >>> fkjax.identify(model, images[[0, 399]]).tolist()
    ['A', None]
    """
    best = [
        chunk.named
        for chunk in _matched(model, images, embeddings, arrays, detect, false_accept_rate)
    ]
    return np.array([*model.classes.tolist(), None], object)[np.concatenate(best)]


def verify(
    model: Model,
    images: Any,
    claimed_labels: ArrayLike,
    *,
    embeddings: ArrayLike | None = None,
    arrays: Named = None,
    false_accept_rate: float | None = None,
    detect: bool | None = None,
) -> np.ndarray:
    """Returns whether each image shows the person claimed: one label for each, or one for all.

    >>> import fkjax
    >>> images = fkjax.load_sample().images
    >>> model = fkjax.fit(images[:40:5], list("AABBCCDD"), recipe=fkjax.recipes.gda())
    >>> fkjax.verify(model, images[[0, 34]], "A").tolist()
    [True, False]
    """
    columns, for_all = model.columns(claimed_labels, "claimed_labels"), not np.ndim(claimed_labels)
    accepted, count = [], 0
    for chunk in _matched(model, images, embeddings, arrays, detect, false_accept_rate):
        rows = np.arange(len(chunk.verified))
        claimed = columns if for_all else columns[count : count + len(rows)]
        count += len(rows)
        if for_all or count <= len(columns):
            accepted.append(chunk.verified[rows, claimed])
    if not for_all and len(columns) != count:
        raise ValueError(f"claimed_labels has {len(columns)} labels for {count} images")
    return np.concatenate(accepted)


def explain(
    model: Model,
    image: Any,
    label: Any = None,
    *,
    embeddings: ArrayLike | None = None,
    arrays: Named = None,
    detect: bool | None = None,
) -> Evidence:
    """Returns what each window, and each pixel, gave to one image's match with `label`.

    `label` is the best match if None. `embeddings` and `arrays` hold that image's one row.

    >>> import fkjax
    >>> images = fkjax.load_sample().images
    >>> model = fkjax.fit(images[:40:5], list("AABBCCDD"), recipe=fkjax.recipes.gda())
    >>> fkjax.explain(model, images[4]).names
    ('intensity level 3',)
    """
    if np.ndim(label):
        raise ValueError(f"label must be one label, not {label!r}")
    probe = next(probes.chunks(model, [image], embeddings, arrays, detect))
    column = _scores(model, probe).argmax() if label is None else model.columns(label, "label")[0]
    learned = model.fitted.features
    maps = features.extract(probe, learned, apart=True)
    found = model.recipe.explain(model.fitted, model.gallery.labels, maps, int(column))
    return evidence.restored(found, on_host(features.locate(probe, learned)), learned.shape[:2])
