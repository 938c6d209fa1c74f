"""New images on their way to a model."""

import itertools
from collections.abc import Iterator, Mapping, Sized
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fkjax.io.pictures import as_pictures
from fkjax.models import intake, texture
from fkjax.models.model import Model, given_arrays
from fkjax.recognition.faces import Faces
from fkjax.recognition.recipe import CHUNK

Named = Mapping[str, ArrayLike] | None


def chunks(
    model: Model,
    images: Any,
    embeddings: ArrayLike | None,
    arrays: Named,
    detect: bool | None,
    faceless: list[int] | None = None,
) -> Iterator[Faces]:
    """Yields a chunk of probes at a time, so memory does not grow with them."""
    reader = intake.of_model(model).for_more(detect=detect)
    pictures, given = as_pictures(images, bands=reader.bands), given_arrays(embeddings, arrays)
    if isinstance(pictures, Sized):
        count = len(pictures)
        given = {name: a[None] if count == a.ndim == 1 else a for name, a in given.items()}
        for name, a in given.items():
            if a.shape[:1] != (count,):
                raise ValueError(f"{name} must have a row for each of {count} images: {a.shape}")
    stream = reader.stream(pictures, faceless)
    for start in itertools.count(0, CHUNK):
        rows = {name: np.atleast_1d(a)[start : start + CHUNK] for name, a in given.items()}
        faces = model.fitted.features.prepare(itertools.islice(stream, CHUNK), rows, start)
        yield faces
        if len(faces) < CHUNK:
            return


def usable(model: Model, faces: Faces) -> np.ndarray:
    """Returns False for each blank, such as stands for a photo without its face, and for noise."""
    roughness = texture.roughness(faces.images)
    return (model.roughness[0] < roughness) & (roughness <= model.roughness[1])
