"""A model's thresholds and doubts: as it learns, as people join it, and as an old file is read."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from fkjax.io.notes import tell
from fkjax.models import doubts
from fkjax.models.model import Gallery, Model
from fkjax.recognition import batches, calibration, suspects, templates
from fkjax.recognition.calibration import ENOUGH, Prior
from fkjax.recognition.recipe import Fitted, HeldOut, Recipe, has_metric, learn_faces, score_faces
from fkjax.recognition.suspects import Doubts
from fkjax.recognition.thresholds import SHAPE, Thresholds, read
from fkjax.tracing import concatenate

_VECTOR = 2.6  # How much more widely strangers' cosines spread on a network's vectors.
_DIMS = 2000  # Maps of fewer dimensions in all agree more by chance, up to as a vector does.
_UNMEASURED = 1.04  # The scale of someone whom no held-out stranger has met.
_LONGER = 1.4  # A mean of a few images is shorter than one, so what they share is more of it.
_REVIEWED = 20_000  # The most people whose labels are checked as they join.
_AT_ONCE = 256  # People.
_SAMPLE = 64  # Training images that show how a model scores its own.


def thresholds(model: Model, false_accept_rate: float | None) -> Thresholds:
    """Returns a model's thresholds, for this rate or its own."""
    if model.thresholds is None:
        raise ValueError("the model has no thresholds; fit it with a false_accept_rate")
    model.thresholds.check()
    return model.thresholds.at(false_accept_rate)


def _width(fitted: Fitted) -> float:
    """Returns `Prior.width`: the blocks' own, by their shares."""
    own, kinds = fitted.discriminant, fitted.features.maps
    widths = [getattr(kinds[group.map], "width", None) for group in own.groups]
    least = min(_VECTOR, (_DIMS / np.size(own.projections[0].mean)) ** 0.25)
    if len(own.shares) == 1:
        return max(least, *(width or _VECTOR for width in widths))
    # The first block holds the maps of the image, and each of the others a vector.
    first = max(least, min(width or _VECTOR for width in widths))
    return float(_VECTOR + (first - _VECTOR) * own.shares[0])


def calibrated(
    recipe: Recipe,
    fitted: Fitted,
    taught: Gallery,
    held_out: Sequence[HeldOut],
    rate: float,
    gallery: int = 0,
) -> tuple[Thresholds, Doubts]:
    """Returns the thresholds and doubts of the people who taught `fitted`.

    `gallery` is the number of people that probes will meet, if not these.
    """
    people = int(taught.labels.max()) + 1
    if has_metric(recipe):
        return calibration.calibrate(
            held_out,
            taught.labels,
            rate,
            Prior(_width(fitted), people, len(taught.labels)),
            gallery,
        )
    if people >= ENOUGH:
        return calibration.calibrate(held_out, taught.labels, rate)
    best = np.concatenate([fold.scores.max(1) for fold in held_out] or [[-np.inf]])
    own = np.asarray(score_faces(fitted, taught.faces))
    return calibration.cautious(own, taught.labels, rate, best), Doubts.none()


def with_newcomers(model: Model, kept: np.ndarray) -> Model:
    """Fits a metric's thresholds to the model's gallery, and checks the labels of those who joined.

    `kept` holds each person's column in the thresholds, or -1 if their template is new.
    """
    if model.thresholds is None:
        return model
    scales = np.where(kept >= 0, np.array(model.thresholds.scales)[kept], _UNMEASURED)
    (faces, labels), new, reviews = model.gallery, np.flatnonzero(kept < 0)[:_REVIEWED], []
    # Images that did not teach the metric share the strangers' offset from its mean face.
    alone = model.background is not None and model.background.alone
    untaught = alone | (np.arange(len(labels)) >= len(labels) - model.enrolled)
    shared = _LONGER * (model.thresholds.pairs or (0,))[0]
    offsets = max(shared, 0) * np.bincount(labels, untaught) / np.bincount(labels)
    limits = dataclasses.replace(
        model.thresholds,
        tries=len(kept),
        offsets=tuple(offsets.tolist()),
        scales=tuple(scales.tolist()),
    )
    for start in range(0, len(new), _AT_ONCE):
        rows = np.flatnonzero(np.isin(labels, new[start : start + _AT_ONCE]))
        vectors = np.asarray(templates.embed_faces(model.fitted, faces.take(rows)))
        scores = vectors @ model.fitted.discriminant.people.T
        reviews.append(suspects.review(rows, labels, scores, vectors))
    found = model.doubts
    if reviews:
        found |= suspects.doubts(concatenate(reviews), labels, np.array(limits.curve), len(kept))
    return dataclasses.replace(model, thresholds=limits, doubts=found)


def from_format_1(model: Model, stored: Mapping[str, float], path: object) -> Model:
    """Returns a model with the thresholds that format 1 stored, or with new ones if those may fail.

    They fail in a lopsided gallery, with just `ENOUGH` people or few more, and where wrong labels
    have raised them towards the training images' own scores.
    """
    rate, identify, verify = (stored[name] for name in ("false_accept_rate", "identify", "verify"))
    (faces, labels), people = model.gallery, len(model.classes)
    rows = np.arange(len(labels)) if people < ENOUGH else batches.sample(labels, _SAMPLE)
    own = np.asarray(score_faces(model.fitted, faces.take(rows)))
    if people < ENOUGH:
        # Format 1 accepted a score that equals its threshold.
        best = np.nextafter(np.array([identify], np.float32), np.float32(-np.inf))
        limits = calibration.cautious(own, labels, rate, best)
        return doubts.with_spellings(dataclasses.replace(model, thresholds=limits))
    near, far = own[np.arange(len(rows)), labels[rows]].mean(), np.median(own)
    sound = verify < identify < (near + far) / 2 and people >= 2 * ENOUGH
    if sound and not calibration.is_lopsided(labels):
        low, high = read(SHAPE, rate), read(SHAPE, rate / people)
        curve = tuple((verify + (identify - verify) * (SHAPE - low) / (high - low)).tolist())
        limits = Thresholds(rate, people, curve, None, (0.0,) * people, (1.0,) * people)
        return doubts.with_spellings(dataclasses.replace(model, thresholds=limits))
    tell([], f"The thresholds in {path} may be wrong, so they are measured anew. Fit it again.")
    folds = calibration.people_folds(labels)
    _, held_out = learn_faces(model.recipe, faces, labels, terms=model.fitted.terms, folds=folds)
    limits, found = calibrated(model.recipe, model.fitted, model.gallery, held_out, rate)
    return doubts.with_spellings(dataclasses.replace(model, thresholds=limits, doubts=found))
