"""Thresholds for a false-accept rate, from the scores of people who were held out.

Training scores cannot serve: the discriminant pulls each person's own images onto one point.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np

from fkjax.parallel import chunked
from fkjax.recognition.batches import ranks
from fkjax.recognition.features import TrainingSet
from fkjax.recognition.recipe import (
    CHUNK,
    BatchedTerms,
    Earlier,
    Fitted,
    HeldOut,
    Recipe,
    score_maps,
)
from fkjax.tracing import on_device, take

_FOLDS = 4  # Each costs a solve, and with fewer the model that is tested would be much smaller.
ENOUGH = 16  # The fewest people on whom a rate is measured.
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
    compare: float = 0.15


def people_folds(labels: np.ndarray) -> list[np.ndarray]:
    """Returns bool [classes] for each fold. Each person is held out once, and two always stay."""
    people = np.arange(labels.max() + 1)
    count = 0 if len(people) < 3 else len(people) if len(people) < 2 * _FOLDS else _FOLDS
    return [people % count == fold for fold in range(count)]


def held_out_scores(
    recipe: Recipe, training: TrainingSet, terms: BatchedTerms | None, fold: np.ndarray
) -> HeldOut:
    """Removes a fold's people and scores them, for a recipe that cannot just mask their rows."""
    outside = fold[training.labels]
    rest = training.subset(~outside)
    terms = recipe.select(rest, Earlier(terms, np.flatnonzero(~fold)))
    fitted = on_device(Fitted(rest.features, terms, recipe.solve(rest, terms)[0]))
    scores = np.full((outside.sum(), len(fold)), -np.inf, np.float32)
    scores[:, ~fold] = chunked(score_maps, take(training.maps, outside), fitted, size=CHUNK)
    return HeldOut(np.flatnonzero(outside), scores)


def evened(impostors: Sequence[HeldOut], labels: np.ndarray) -> list[np.ndarray]:
    """Keeps at most twice the usual number of each person's scores, so no one face sets a rate."""
    sizes = np.bincount(labels)
    step = np.ceil(sizes / (2 * np.median(sizes))).astype(int)
    kept = ranks(labels) % step[labels] == 0
    return [fold.scores[kept[fold.rows]] for fold in impostors]


def _above(score: float) -> float:
    return float(np.nextafter(np.float32(score), np.float32(np.inf)))


def _threshold(scores: np.ndarray, rate: float, people: int) -> float:
    """Fits an exponential tail, which reaches rarer rates than there are scores to count.

    Its scale is raised by a margin for the few people that it was measured on.
    """
    scores = np.sort(scores)
    # The tail is ten times as large as the rate, and holds 50 scores if that is still a tail. Its
    # mean needs at least five.
    share = max(2 * rate, min(_TAIL, max(10 * rate, 50 / len(scores))))
    count = int(np.clip(np.ceil(share * len(scores)), min(5, len(scores) - 1), len(scores) - 1))
    start = scores[-count - 1]
    # One person's scores are alike, so the margin goes by people: 38% for 16, and 2% for 256.
    scale = (scores[-count:] - start).mean(dtype=float) * (1 + 6 / people)
    return _above(start + scale * np.log(max(count / len(scores) / rate, 1)))


def calibrate(impostors: Sequence[np.ndarray], rate: float) -> Thresholds:
    """Returns thresholds, given each fold's scores [its images, classes] from `Recipe.solve`."""
    scores = np.concatenate(impostors)
    seen = np.isfinite(scores)
    identify = _threshold(scores.max(1)[seen.any(1)], rate, scores.shape[1])
    return Thresholds(
        rate, identify, min(identify, _threshold(scores[seen], rate, scores.shape[1]))
    )


def cautious(
    impostors: Sequence[np.ndarray], own: np.ndarray, labels: np.ndarray, rate: float
) -> Thresholds:
    """For fewer than `ENOUGH` people, whose scores as strangers are too few to measure a rate on.

    A score must beat all but `rate` of those, and lie near the training images' `own` scores
    [images, classes]. How near was set on the default recipe for a rate of 1%, and is stricter for
    fewer people and lower rates.
    """
    classes = own.shape[1]
    mine = labels[:, None] == np.arange(classes)[None, :]
    near, far = own[mine].mean(), own[~mine].mean()
    # How far a score may fall from `near` to `far`: 0.18 of the way for 2 people, 0.5 for 15.
    share = min(0.75, 0.13 * np.sqrt(classes * np.log(0.01) / np.log(rate)))
    best = np.concatenate([fold.max(1) for fold in impostors] or [[far]])
    least = _above(max(near - share * (near - far), np.quantile(best, 1 - rate, method="higher")))
    note = (
        f"{classes} people are too few to calibrate on, so the thresholds err towards refusing; "
        f"with {ENOUGH} or more, fewer known faces are turned away"
    )
    return Thresholds(rate, least, least, note)
