"""Finds images whose label looks wrong, and two labels that look like one person."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from fkjax.recognition.thresholds import read
from fkjax.tracing import class_means

_RATE = 0.01  # Of right labels, at most so many resemble someone else enough to be doubted.
_FALSE_TWINS = 0.1  # The pairs that chance makes look like one person, in a gallery of any size.
_CLEAR = 0.7  # The share of images that pass for their own person, where labels are easy to judge.
_AS_NEAR = 0.6  # Twins' images score this share for each other of what they do for themselves.


class Doubts(NamedTuple):
    """Labels that look wrong. None of them was changed."""

    images: Int[np.ndarray, " suspects"]  # Rows of the gallery.
    resembled: Int[np.ndarray, " suspects"]  # The class that each looks like.
    twins: Int[np.ndarray, "pairs 2"]  # Two classes that look like one person.

    @classmethod
    def none(cls) -> "Doubts":
        """Returns no doubts."""
        return cls(np.zeros(0, int), np.zeros(0, int), np.zeros((0, 2), int))

    def renumbered(self, rows: np.ndarray, classes: np.ndarray) -> "Doubts":
        """Gives each row and class its new number, and forgets those whose number is -1."""
        images, resembled, twins = rows[self.images], classes[self.resembled], classes[self.twins]
        kept = (images >= 0) & (resembled >= 0)
        return Doubts(images[kept], resembled[kept], twins[(twins >= 0).all(1)])

    def without(self, labels: np.ndarray, people: np.ndarray) -> "Doubts":
        """Forgets the doubts of these people's images and names, given each row's label."""
        kept, twins = ~np.isin(labels[self.images], people), ~np.isin(self.twins, people).any(1)
        return Doubts(self.images[kept], self.resembled[kept], self.twins[twins])

    def __or__(self, other: "Doubts") -> "Doubts":
        images, resembled, twins = map(np.concatenate, zip(self, other, strict=True))
        images, first = np.unique(images, return_index=True)
        return Doubts(images, resembled[first], np.unique(np.sort(twins, 1), axis=0))


class Review(NamedTuple):
    """How some images score under a model that did not learn from them."""

    rows: Int[np.ndarray, " images"]
    own: Float[np.ndarray, " images"]  # With their person's other images, or NaN if unknown.
    best: Float[np.ndarray, " images"]  # The highest for anyone else.
    resembled: Int[np.ndarray, " images"]  # Who that is.


def review(
    rows: np.ndarray, labels: np.ndarray, scores: np.ndarray, vectors: np.ndarray | None
) -> Review:
    """Reviews all the images `rows` of some people, given their `scores` [rows, classes].

    With their `vectors`, these people's own columns are worked out from those.
    """
    scores, everyone, own = scores.copy(), np.arange(len(rows)), np.full(len(rows), np.nan)
    if vectors is not None:
        people, numbers, sizes = np.unique(labels[rows], return_inverse=True, return_counts=True)
        sums = class_means(vectors, numbers) * sizes[:, None].astype(vectors.dtype)
        products, squares = vectors @ sums.T, (sums**2).sum(1)
        scores[:, people] = products / np.sqrt(np.maximum(squares, 1e-12))
        mine = products[everyone, numbers]  # It holds the image's one with itself.
        rest = np.sqrt(np.maximum(squares[numbers] - 2 * mine + 1, 1e-6))
        own = np.where(sizes[numbers] > 1, (mine - 1) / rest, np.nan)
    scores[everyone, labels[rows]] = -np.inf
    return Review(rows, own, scores.max(1), scores.argmax(1))


def doubts(found: Review, labels: np.ndarray, curve: np.ndarray, people: int) -> Doubts:
    """Judges a review among so many `people`, given the `curve` of strangers' scores.

    Two people are twins if most images of each are about as near the other as themselves. An image
    is a suspect if someone else would name it, and its own person scores far lower.
    """
    middle, theirs = curve[0], labels[found.rows]
    own, best = found.own - middle, found.best - middle
    named, rare = (read(curve, p) - middle for p in (_RATE / people, _FALSE_TWINS / people**2))
    alike = (best > max(named, rare)) & ~(best < _AS_NEAR * own)
    pairs, votes = np.unique(np.c_[theirs, found.resembled][alike], axis=0, return_counts=True)
    sizes = np.bincount(theirs, minlength=labels.max() + 1)
    most = {(a, b) for a, b in pairs[2 * votes > sizes[pairs[:, 0]]].tolist()}
    twins = {(a, b) for a, b in most if (b, a) in most or not sizes[b]}
    wrong = np.where(np.isnan(own), alike, (best > named) & (best - own > named / 2))
    # A misfiled image makes the right ones of its true person resemble the class that holds it.
    unrecognised = own < named / 2
    misfiled = set(
        zip(found.resembled[wrong & unrecognised], theirs[wrong & unrecognised], strict=True)
    )
    for at in np.flatnonzero(wrong & ~unrecognised):
        wrong[at] = (theirs[at], found.resembled[at]) not in misfiled
    if np.mean(own > named) > _CLEAR:  # An image that its own person does not know then stands out.
        wrong |= (best > named / 2) & (own < named / 8)
    for at in np.flatnonzero(wrong):
        pair = theirs[at], found.resembled[at]
        # Where a whole person resembles someone and not the reverse, a misfiled image is the cause.
        wrong[at] = pair not in twins and not (
            pair in most and np.isnan(own[at]) and sizes[pair[0]] > 1
        )
    listed = np.array(sorted(twins), int).reshape(-1, 2)
    return Doubts.none() | Doubts(found.rows[wrong], found.resembled[wrong], listed)
