"""Thresholds for a false-accept rate, from the scores of people who were held out.

Training scores cannot serve: the discriminant pulls each person's own images onto one point.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np

from fkjax.recognition.faces import Gallery
from fkjax.recognition.recipe import Arrays, Recipe, score_faces

_FOLDS = 4
_ENOUGH = 12  # With fewer people, a model says that its thresholds are cautious guesses.
_TAIL = 0.2  # The largest share of scores that is treated as a tail.


@dataclasses.dataclass(frozen=True)
class Thresholds:
    """The least scores that are accepted.

    Attributes:
        false_accept_rate: the share of strangers' images that may pass.
        identify: for a stranger's best score over all classes.
        verify: for a stranger's score against one class.
        note: a warning for the user, or empty.
    """

    false_accept_rate: float
    identify: float
    verify: float
    note: str = ""


def people_folds(labels: np.ndarray) -> list[np.ndarray]:
    """Returns bool [classes] for each fold. Each person is held out once, and two always stay."""
    people = np.arange(labels.max() + 1)
    count = 0 if len(people) < 3 else len(people) if len(people) < 2 * _FOLDS else _FOLDS
    return [people % count == fold for fold in range(count)]


def held_out_scores(
    recipe: Recipe, layout: Arrays, gallery: Gallery, fold: np.ndarray
) -> np.ndarray:
    """Solves without a fold's people and scores them, for a layout that names no class."""
    outside = fold[gallery.labels]
    rest = gallery.take(np.flatnonzero(~outside))
    scorer = recipe.scorer(layout, recipe.solve(layout, rest, [])[0], rest)
    scores = np.full((outside.sum(), len(fold)), -np.inf, np.float32)
    scores[:, ~fold] = score_faces(scorer, gallery.faces.take(np.flatnonzero(outside)))
    return scores


def _note(classes: int) -> str:
    if classes >= _ENOUGH:
        return ""
    return (
        f"{classes} people are too few to calibrate on, so the thresholds err towards refusing; "
        f"with {_ENOUGH} or more, fewer known faces are turned away"
    )


def _threshold(scores: np.ndarray, rate: float, people: int) -> float:
    """Fits an exponential tail, which reaches rarer rates than there are scores to count.

    Its scale is raised by a margin for the few people that it was measured on.
    """
    scores = np.sort(scores.astype(np.float64))
    share = max(2 * rate, min(_TAIL, max(10 * rate, 50 / len(scores))))
    count = int(np.clip(np.ceil(share * len(scores)), min(5, len(scores) - 1), len(scores) - 1))
    start = scores[-count - 1]
    scale = (scores[-count:] - start).mean() * (1 + 1 / np.sqrt(people))
    threshold = start + scale * np.log(max(count / len(scores) / rate, 1))
    return float(np.nextafter(np.float32(threshold), np.float32(np.inf)))


def calibrate(strangers: Sequence[np.ndarray], classes: int, rate: float) -> Thresholds:
    """Returns thresholds, given each fold's scores [its images, classes] from `Recipe.solve`."""
    scores = np.concatenate(strangers)
    seen = np.isfinite(scores)
    # The full model offers a stranger more people to resemble than a fold's model did.
    identify = _threshold(scores.max(1)[seen.any(1)], rate * seen.mean(), classes)
    verify = min(identify, _threshold(scores[seen], rate, classes))
    return Thresholds(rate, identify, verify, _note(classes))


def strict(scores: np.ndarray, labels: np.ndarray, rate: float) -> Thresholds:
    """Where nobody can be held out, accepts only scores near the training images' own `scores`."""
    own = labels[:, None] == np.arange(scores.shape[1])[None, :]
    near, far = scores[own].mean(), scores[~own].mean()
    threshold = float(near - 0.1 * (near - far))
    return Thresholds(rate, threshold, threshold, _note(scores.shape[1]))
