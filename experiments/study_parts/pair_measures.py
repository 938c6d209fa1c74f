"""Seeded pairs for any labelled set, and the measures of pairs and of groups."""

from collections.abc import Sequence

import numpy as np

from fkjax import metrics
from fkjax.io.pairs import Pairs

_EACH = 300  # A fold's pairs of each kind, as in LFW's list.
_MOST_PHOTOS, _MOST_PEOPLE = 20, 1000  # Of a fold, from whom its pairs are drawn.


def draw_pairs(people: Sequence[np.ndarray], folds: int, seed: int) -> Pairs:
    """Deals people, given as their images, into folds with as many pairs of one as of two."""
    rng = np.random.default_rng(seed)
    # Those who have a pair are dealt first, so that every fold gets its share of them.
    order = sorted(rng.permutation(len(people)), key=lambda person: len(people[person]) < 2)
    found = []
    for fold in range(folds):
        own = [rng.permutation(people[p])[:_MOST_PHOTOS] for p in order[fold::folds]]
        own = own[:_MOST_PEOPLE]
        same = np.concatenate([rows[np.transpose(np.triu_indices(len(rows), 1))] for rows in own])
        rows = np.concatenate(own)
        who = np.repeat(np.arange(len(own)), [*map(len, own)])
        # Among so many images there are enough pairs of two people, and not too many to list.
        few = rng.permutation(len(rows))[: 2 * _EACH]
        two = few[np.transpose(np.triu_indices(len(few), 1))]
        different = rows[two[who[two[:, 0]] != who[two[:, 1]]]]
        count = min(_EACH, len(same), len(different))
        images = np.concatenate([rng.permutation(kind)[:count] for kind in (same, different)])
        found.append((images, np.arange(2 * count) < count, np.full(2 * count, fold)))
    return Pairs(*map(np.concatenate, zip(*found, strict=True)))


def best_threshold(scores: np.ndarray, same: np.ndarray) -> float:
    """Returns the lowest threshold that errs least, midway between the scores on either side."""
    thresholds, far, frr = metrics.det_curve(scores[same], scores[~same])
    best = np.argmin(np.rint(far * np.sum(~same) + frr * np.sum(same)))
    return float(thresholds[best - 1 : best + 1].mean()) if best else -np.inf


def accuracy(scores: np.ndarray, same: np.ndarray, threshold: float) -> float:
    """Returns the share of pairs that a threshold decides rightly."""
    return float(np.mean((scores >= threshold) == same))


def held_out_thresholds(scores: Sequence[np.ndarray], same: Sequence[np.ndarray]) -> list[float]:
    """Returns, for each fold, the best threshold for the pairs of all the others."""
    folds = np.repeat(np.arange(len(scores)), [*map(len, scores)])
    every, truth = np.concatenate(scores), np.concatenate(same)
    return [best_threshold(every[folds != f], truth[folds != f]) for f in range(len(scores))]


def standard_error(values: Sequence[float]) -> float:
    """Returns the sample standard deviation over the root of the count, as LFW defines it."""
    return float(np.std(values, ddof=1) / np.sqrt(len(values)))


def area_under_roc(scores: np.ndarray, same: np.ndarray) -> float:
    """Returns the chance that a pair of one person outscores a pair of two. A tie counts half."""
    _, far, frr = metrics.det_curve(scores[same], scores[~same])
    return float(np.trapezoid(1 - frr[::-1], far[::-1]))


def pairwise(groups: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """Returns the precision and recall of the pairs that share a group. Group -1 joins nothing.

    With no such pair, none is wrong, and the precision is 1.
    """
    first, second = np.triu_indices(len(groups), 1)
    joined = (groups[first] == groups[second]) & (groups[first] >= 0)
    same = labels[first] == labels[second]
    return float(same[joined].mean()) if joined.any() else 1.0, float(joined[same].mean())
