"""Measures how strangers score, on people who were held out.

Training scores cannot serve: the discriminant pulls each person's own images onto one point.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fkjax.parallel import chunked
from fkjax.recognition import suspects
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
from fkjax.recognition.suspects import Doubts
from fkjax.recognition.thresholds import (
    CHANCES,
    SHAPE,
    Thresholds,
    probe_scales,
    read,
    trust_in_spread,
)
from fkjax.tracing import concatenate, on_device, take

_FOLDS = 4  # Each costs a solve, and with fewer the model that is tested would be much smaller.
ENOUGH = 16  # The fewest people on whom a rate is measured without a prior.
_STRANGERS = 1024  # The most images of a fold that are counted.
_BULK = 0.1  # No wrong labels move the score that is passed with this chance.
_COUNTED = 20  # The fewest scores that a measured point of a curve has above it.
_NAMED = 0.25  # And the least share of strangers that it names: wrong labels may be 5% of them.
_PRIOR = 60  # A prior counts for so many pairs of people.
_PEOPLE = 40  # With so many impostors, half of the difference in a person's scale is real.


class Prior(NamedTuple):
    """Strangers' cosines under a metric, as measured in galleries of 2 to 354 people of LFW.

    The mean face of few people is not everyone's, so all strangers share an offset from it.
    """

    width: float  # One for descriptor maps. Vectors of fewer dimensions agree more by chance.
    people: int
    images: int = 0  # Past three a person, more of them steady the whitening too.

    @property
    def curve(self) -> np.ndarray:
        """Against a person."""
        few = 0.015 / self.people + 0.096 / max(self.images, 3 * self.people)
        # However many images two or three people have, strangers lean towards one of them.
        return self.width * (0.053 + max(few, 0.056 / self.people**2)) * SHAPE

    @property
    def pairs(self) -> np.ndarray:
        """With each other."""
        offset = 0.6 / (self.people + 1)
        return offset + self.width * (0.06 + 0.07 / self.people**0.7) * SHAPE

    @property
    def shrinkage(self) -> float:
        """A whole model's spread over that of one which lacks a fold."""
        return 1 / (1 + 1 / self.people)

    def given(self, own: np.ndarray) -> "Prior":
        """Widens it for what held-out images scored for their `own` people, NaN for lone images.

        Where one person's images agree better than LFW's do, fewer dimensions tell people apart.
        And the template of a lone image matches its light and pose in anyone.
        """
        lone = np.isnan(own)
        agreement = 0 if lone.all() else float(np.median(own[~lone])) - 0.6 / self.people
        factor = 1 + 0.7 * max(0, agreement - 0.25) + 0.12 * float(lone.mean())
        return self._replace(width=self.width * factor)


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


def _curve(scores: np.ndarray, pairs: int, rarest: float, prior: np.ndarray | None) -> np.ndarray:
    """Returns the curve of some `scores`, which compare so many `pairs` of people.

    It is counted down to the chance `rarest`, and from there has the usual shape.
    """
    if not len(scores):
        assert prior is not None
        return prior
    rarest = min(_BULK, max(rarest, _COUNTED / len(scores)))
    counted = rarest < CHANCES
    *curve, anchor = np.quantile(scores, 1 - np.append(CHANCES[counted], rarest)).tolist()
    tail = curve[0] + (anchor - curve[0]) * SHAPE[~counted] / read(SHAPE, rarest)
    result, weight = np.r_[curve, tail], pairs
    if prior is not None:
        weight += _PRIOR
        result = (pairs * result + _PRIOR * prior) / weight
    # A threshold that is too low lets in more than one as much too high keeps out.
    return result[0] + (result - result[0]) * (1 + (0.3 if prior is not None else 1) / weight**0.5)


class _Impostors(NamedTuple):
    """The held-out scores that count."""

    scores: np.ndarray  # [images, classes], NaN where unknown.
    labels: np.ndarray  # [images]
    cosines: np.ndarray  # Between two of the images.
    couples: int  # The pairs of people whom those compare.


def _impostors(held_out: Sequence[HeldOut], labels: np.ndarray, found: Doubts) -> _Impostors:
    """Leaves out the pairs of people whom `found` links: those are not strangers.

    Nobody counts for more than twice the usual number of images, so no one face sets a rate.
    """
    sizes = np.bincount(labels)
    even = ranks(labels) % np.ceil(sizes / (2 * np.median(sizes))).astype(int)[labels] == 0
    links = np.concatenate([found.twins, np.c_[labels[found.images], found.resembled]])
    rows, theirs, cosines, couples = (
        [np.zeros((0, len(sizes)), np.float32)],
        [labels[:0]],
        [np.zeros(0)],
        0,
    )
    for fold in held_out:
        kept = np.flatnonzero(even[fold.rows])
        kept = kept[:: -(-len(kept) // _STRANGERS)]
        own, linked = labels[fold.rows[kept]], np.isinf(fold.scores[kept])
        same = np.arange(len(sizes))[None, :] == own[:, None]
        for one, other in (*links, *links[:, ::-1]):
            same[own == one, other] = True
        rows.append(np.where(linked | same, np.nan, fold.scores[kept]))
        theirs.append(own)
        if fold.vectors is not None:
            cosines.append((fold.vectors[kept] @ fold.vectors[kept].T)[np.triu(~same[:, own])])
            couples += len(set(own)) * (len(set(own)) - 1) // 2
    return _Impostors(
        np.concatenate(rows), np.concatenate(theirs), np.concatenate(cosines), couples
    )


def _personal(scores: np.ndarray, people: float, shifted: bool) -> tuple[np.ndarray, np.ndarray]:
    """Returns each class's offset and scale, as far as so many impostors can tell them."""
    known = ~np.isnan(scores)
    counts, values = np.maximum(known.sum(0), 1), np.where(known, scores, 0)
    offsets = values.sum(0) / counts
    offsets -= np.median(offsets)
    offsets = offsets * (people / (people + 2)) if shifted else np.zeros(len(offsets))
    spreads = np.abs(values - offsets.astype(values.dtype)).sum(0, where=known) / counts
    usual = spreads.mean()
    ratios = np.divide(spreads, usual, out=np.ones(len(spreads)), where=spreads > 0)
    return offsets, ratios ** (people / (people + _PEOPLE))


def calibrate(
    held_out: Sequence[HeldOut],
    labels: np.ndarray,
    rate: float,
    prior: Prior | None = None,
    gallery: int = 0,
) -> tuple[Thresholds, Doubts]:
    """Returns thresholds for a training set's people, and the labels that they did not trust.

    A metric's `prior` stands in for the strangers whom few people cannot supply. Without one there
    must be `ENOUGH` people. `gallery` is the number of people that probes will meet, if not these.
    """
    people = int(labels.max()) + 1
    offsets, scales, found, variance = np.zeros(people), np.ones(people), Doubts.none(), 0.0
    others = people - people / max(len(held_out), 1)  # Those whom each person meets as strangers.
    crowd = trust_in_spread(gallery or people) if prior else 0
    shrinkage = prior.shrinkage if prior else 1

    def curve(scores: np.ndarray, rarest: float) -> np.ndarray:
        known = scores[~np.isnan(scores)] * shrinkage
        return _curve(known, int(people * others), rarest, prior.curve if prior else None)

    impostors = _impostors(held_out, labels, found)
    if held_out:
        reviews = [suspects.review(own.rows, labels, own.scores, own.vectors) for own in held_out]
        review = concatenate(reviews)
        prior = prior and prior.given(review.own)
        found = suspects.doubts(review, labels, curve(impostors.scores, _BULK), people)
        impostors = _impostors(held_out, labels, found)
    elif prior:
        prior = prior.given(np.where(np.bincount(labels) == 1, np.nan, 0))
    scores = impostors.scores
    if not np.isnan(scores).all():
        middle = np.nanmedian(scores)
        # Under a metric strangers average zero against everyone, whatever their images.
        offsets, scales = _personal(scores - middle, others, shifted=prior is None)
        scales **= 1 - crowd / 2  # The probes' own scales then do part of the work.
        variance = float(np.nanmean(scores**2)) if prior else 0.0
        both = probe_scales(scores, variance, gallery or people) * scales.astype(np.float32)
        scores = middle + (scores - middle - offsets.astype(np.float32)) / both
    own = curve(scores, _NAMED / people)
    pairs = prior and _curve(impostors.cosines, impostors.couples, 0.01, prior.pairs).tolist()
    limits = Thresholds(
        rate,
        people,
        tuple(own.tolist()),
        tuple(pairs) if pairs else None,
        tuple(offsets.tolist()),
        tuple(scales.tolist()),
        variance * shrinkage**2,
    )
    return limits, found


def is_lopsided(labels: np.ndarray) -> bool:
    """Whether some people have far more images than others, which draws strangers to them."""
    sizes = np.bincount(labels)
    return bool(sizes.max() > 3 * sizes.min())


def cautious(own: np.ndarray, labels: np.ndarray, rate: float, best: np.ndarray) -> Thresholds:
    """For fewer than `ENOUGH` people and no metric, where nothing tells how strangers score.

    A score must beat all but the rate's share of strangers' `best` scores, and lie near the
    training images' `own` scores [images, classes]. That does not keep strangers from someone with
    many more images than the others.
    """
    classes = own.shape[1]
    mine = labels[:, None] == np.arange(classes)[None, :]
    near, far = own[mine].mean(), own[~mine].mean()
    # How far a score may fall from `near` to `far`: at 1%, 0.18 of the way for 2 and 0.5 for 15.
    shares = np.minimum(0.75, 0.13 * np.sqrt(classes * np.log(0.01) / np.log(CHANCES)))
    least = np.quantile(best, 1 - CHANCES, method="higher")
    curve = () if is_lopsided(labels) else np.maximum(near - shares * (near - far), least).tolist()
    return Thresholds(rate, 1, tuple(curve), None, (0.0,) * classes, (1.0,) * classes)
