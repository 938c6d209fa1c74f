"""Which arrays of a `Fitted` a file stores, under which names, and how the rest is made again.

Maps are far larger than the images that they come from, and a modular recipe's subspaces a hundred
times so. Neither is stored.
"""

import dataclasses
from collections.abc import Mapping
from typing import TypeVar

import numpy as np

from fkjax.parallel import chunked
from fkjax.recognition import batches, features
from fkjax.recognition.classifier import KernelClassifier
from fkjax.recognition.copies import clean_rows
from fkjax.recognition.discriminants import Metric, Neighbours, Solution
from fkjax.recognition.face_kernel import FaceKernel
from fkjax.recognition.faces import Faces
from fkjax.recognition.features import Features, Whitening
from fkjax.recognition.parts import groups
from fkjax.recognition.personal import PersonalClassifier, PersonalKernel, samples
from fkjax.recognition.recipe import BatchedTerms, Fitted, Recipe, learn_faces
from fkjax.recognition.templates import MetricClassifier
from fkjax.subspaces.metric import Projection
from fkjax.subspaces.subspace import Subspace
from fkjax.tracing import on_device, take

# The stored name of each field, in the fields' order. {} is the number of a part or block.
_NAMES: dict[type, tuple[str, ...]] = {
    Whitening: ("layout/mean{}", "layout/basis{}"),
    BatchedTerms: (
        "layout/corners",
        "layout/gammas",
        "layout/weights",
        "layout/boxes",
        "layout/batches",
    ),
    Subspace: ("state/coefficients", "state/offset"),
    Projection: ("state/mean{}", "state/axes{}", "state/change{}"),
    Neighbours: ("state/points", "state/labels"),
}
_REGISTRATION, _PRESENT, _CORNERS = "layout/registration", "state/present", _NAMES[BatchedTerms][0]
_WARP, _SMEAR, _SHARES, _TEMPLATES = (
    "layout/warp",
    "layout/smear",
    "state/shares",
    "state/templates",
)

T = TypeVar("T")
Stored = Mapping[str, np.ndarray]


def _named(values: tuple | None, part: int = 0) -> dict:
    names = _NAMES.get(type(values), ())
    return {name.format(part): value for name, value in zip(names, values or (), strict=True)}


def _read(kind: type[T], stored: Stored, part: int = 0) -> T:
    return kind(*(stored[name.format(part)] for name in _NAMES[kind]))


def to_arrays(recipe: Recipe, fitted: Fitted) -> dict:
    """Returns the arrays to store."""
    if isinstance(recipe, PersonalKernel):
        return {_CORNERS: fitted.terms.corners} | _named(fitted.discriminant.subspace)
    if not isinstance(recipe, FaceKernel):
        return {}
    learned, own = fitted.features, fitted.discriminant
    stored = {_REGISTRATION: learned.registration, _WARP: learned.warp} | _named(fitted.terms)
    stored |= {} if learned.smear is None else {_SMEAR: learned.smear}
    for number, part in enumerate(recipe.parts):
        stored |= _named(learned.whitenings[learned.maps.index(part.map)], number)
    if recipe.has_metric:
        for number, projection in enumerate(own.projections):
            stored |= _named(projection, number)
        return stored | {_SHARES: own.shares, _TEMPLATES: own.people}
    subspace, neighbours, present = own.solution
    return stored | _named(subspace) | _named(neighbours) | {_PRESENT: present}


def from_arrays(recipe: Recipe, stored: Stored, faces: Faces, labels: np.ndarray) -> Fitted:
    """Inverts `to_arrays`, given the training faces."""
    if isinstance(recipe, FaceKernel):
        return on_device(_face_kernel(recipe, stored, faces, labels))
    if not isinstance(recipe, PersonalKernel):
        return learn_faces(recipe, faces, labels)[0]
    training = features.learn(recipe.extraction, faces, labels)
    rows, subspace = samples(labels, recipe.sample), _read(Subspace, stored)
    classifier = PersonalClassifier(training.maps[0], rows, subspace, recipe.window)
    terms = recipe.terms(training, stored[_CORNERS])
    return on_device(Fitted(training.features, terms, classifier))


def _face_kernel(recipe: FaceKernel, stored: Stored, faces: Faces, labels: np.ndarray) -> Fitted:
    learned = Features.unlearned(recipe.extraction.maps, faces)
    whitenings = {
        part.map: _read(Whitening, stored, number) if part.channels else None
        for number, part in enumerate(recipe.parts)
    }
    learned = dataclasses.replace(
        learned,
        registration=stored.get(_REGISTRATION, learned.registration),
        warp=stored.get(_WARP, learned.warp),
        whitenings=(*whitenings.values(),),
        smear=stored.get(_SMEAR),
        folded=recipe.extraction.folded,
    )
    terms, rule, own = _read(BatchedTerms, stored), recipe.discriminant, groups(recipe.parts)
    if isinstance(rule, Metric):
        shares, templates = stored[_SHARES], stored[_TEMPLATES]
        projections = [_read(Projection, stored, number) for number in range(len(shares))]
        if len(templates) != labels.max() + 1:
            raise IndexError("its templates and classes do not agree")
        return Fitted(learned, terms, MetricClassifier.of(projections, shares, templates, own))
    neighbours = _read(Neighbours, stored) if _NAMES[Neighbours][0] in stored else None
    solution = Solution(_read(Subspace, stored), neighbours, stored[_PRESENT])

    # Only the images that are landmarks need their maps.
    split = batches.split(labels, terms.batches, len(terms.weights))
    places, sides = take(clean_rows(split.images.shape[1], recipe.jitter), slice(recipe.landmarks))
    needed, rows = np.unique(split.images[:, places], return_inverse=True)
    faces = take(faces, needed)
    poses = chunked(features.locate, faces, learned)
    maps, _ = features.with_sides(faces, poses, learned, bool(sides.any()))
    landmarks = take(maps, (rows.reshape(len(split.images), -1), sides[None, :]))
    return Fitted(learned, terms, KernelClassifier(landmarks, solution, rule, own))
