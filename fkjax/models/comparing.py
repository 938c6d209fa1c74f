"""What a model says of faces whether or not it knows them: vectors, pairs and groups.

These need a recipe with a metric, as the default has. Images are taken as `identify` takes them.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fkjax.models import probes, trust
from fkjax.models.model import Model
from fkjax.models.probes import Named
from fkjax.recognition import grouping, templates
from fkjax.recognition.faces import Faces
from fkjax.recognition.recipe import has_metric

_CROWD = 300  # Up to so many images, `cluster` joins at the threshold of `compare`.


class Comparison(NamedTuple):
    """Each is [pairs]."""

    scores: np.ndarray  # The cosine, or NaN for a blank, noise, or a photo of no face or several.
    same: np.ndarray  # Whether it passes the threshold for two people whom the model never saw.


def check_metric(model: Model) -> None:
    """Refuses a model that cannot embed."""
    if not has_metric(model.recipe):
        raise ValueError(
            f"this model of the {model.recipe.name} recipe has no metric, so it can only score its "
            "own people; fit a new one with the default recipe"
        )


def _vectors(model: Model, faces: Faces) -> np.ndarray:
    if not len(faces):
        return np.zeros((0, model.fitted.discriminant.templates.shape[1]), np.float32)
    return np.asarray(templates.embed_faces(model.fitted, faces))


def usable_vectors(
    model: Model, images: Any, embeddings: ArrayLike | None, arrays: Named, detect: bool | None
) -> np.ndarray:
    """Returns the vectors, with NaN for those that show no face."""
    return np.concatenate(
        [
            np.where(probes.usable(model, faces)[:, None], _vectors(model, faces), np.nan)
            for faces in probes.chunks(model, images, embeddings, arrays, detect, faceless=[])
        ]
    )


def threshold(model: Model, rate: float | None) -> float:
    """Returns the score that two faces of one person must pass, for a rate or the model's own."""
    check_metric(model)
    least = trust.thresholds(model, rate).compare
    assert least is not None
    return least


def embed(
    model: Model,
    images: Any,
    *,
    embeddings: ArrayLike | None = None,
    arrays: Named = None,
    detect: bool | None = None,
) -> np.ndarray:
    """Returns unit vectors [images, D], whose dot product compares any two faces.

    Vectors of different models cannot be compared, and `enroll` and `remove` may learn a new one.

    >>> import fkjax
    >>> data = fkjax.load_sample()
    >>> model = fkjax.fit(data.images[:40:5], data.labels[:40:5])
    >>> fkjax.embed(model, data.images[390:393]).shape
    (3, 4320)
    """
    check_metric(model)
    chunks = probes.chunks(model, images, embeddings, arrays, detect)
    return np.concatenate([_vectors(model, faces) for faces in chunks])


def compare(
    model: Model,
    images: Any,
    others: Any,
    *,
    embeddings: ArrayLike | None = None,
    arrays: Named = None,
    other_embeddings: ArrayLike | None = None,
    other_arrays: Named = None,
    false_accept_rate: float | None = None,
    detect: bool | None = None,
) -> Comparison:
    """Compares images with others, pair by pair. One image alone is compared with all the others.

    >>> import fkjax
    >>> data = fkjax.load_sample()
    >>> model = fkjax.fit(data.images[:40:5], data.labels[:40:5])
    >>> fkjax.compare(model, data.images[390], data.images[[392, 200]]).same.tolist()
    [True, False]
    """
    least = threshold(model, false_accept_rate)
    first = usable_vectors(model, images, embeddings, arrays, detect)
    second = usable_vectors(model, others, other_embeddings, other_arrays, detect)
    if len(first) != len(second) and 1 not in (len(first), len(second)):
        raise ValueError(
            f"images has {len(first)} and others {len(second)}; give as many of each, or one"
        )
    scores = np.einsum("nd,nd->n", *np.broadcast_arrays(first, second))
    return Comparison(scores, scores > least)


def cluster(
    model: Model,
    images: Any,
    *,
    embeddings: ArrayLike | None = None,
    arrays: Named = None,
    detect: bool | None = None,
) -> np.ndarray:
    """Returns a group number for each image, one for each person, counted from 0 as they appear.

    A blank, noise, or a photo of no face or several gets -1.

    >>> import fkjax
    >>> data = fkjax.load_sample()
    >>> model = fkjax.fit(data.images[:40:5], data.labels[:40:5])
    >>> fkjax.cluster(model, data.images[[390, 200, 392]]).tolist()
    [0, 1, 0]
    """
    threshold(model, None)  # Before any image is read.
    vectors = usable_vectors(model, grouping.limited(images), embeddings, arrays, detect)
    return groups(model, vectors)


def groups(model: Model, vectors: np.ndarray) -> np.ndarray:
    """Returns what `cluster` does, given the images' `usable_vectors`."""
    # In a larger crowd a face meets more strangers, so each must pass more rarely.
    rate = trust.thresholds(model, None).false_accept_rate * _CROWD / max(_CROWD, len(vectors))
    usable, numbers = ~np.isnan(vectors[:, 0]), np.full(len(vectors), -1)
    numbers[usable] = grouping.groups(vectors[usable], threshold(model, rate))
    return numbers
