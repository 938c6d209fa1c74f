"""Batches of people (sections 5.1 and 6.1.1). An assignment is each class's batch, [classes]."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Int, Shaped

from fkjax.tracing import AnyArray, namespace, traced


class Batches(NamedTuple):
    """Each batch's images, with everyone's first image first, padded to one length."""

    images: Int[AnyArray, "batches images"]  # Rows of the training set.
    labels: Int[AnyArray, "batches images"]  # Counted within the batch, or -1 for padding.
    classes: int  # The most people in any batch.


def arbitrary(classes: int, batch_size: int | None) -> np.ndarray:
    """Splits the classes in order, as evenly as possible, into batches of about `batch_size`."""
    count = 1 if batch_size is None else max(1, min(round(classes / batch_size), classes // 2))
    return np.arange(classes) * count // classes


def clustered(faces: AnyArray, batch_size: int | None) -> Int[AnyArray, " classes"]:
    """Like `arbitrary`, but people whose mean `faces` [classes, D] are alike stay together.

    The people are halved again and again along the direction in which they differ most.
    """
    xp, slots = namespace(faces), arbitrary(len(faces), batch_size)

    def ordered(people: AnyArray, slots: np.ndarray) -> AnyArray:
        if slots[0] == slots[-1]:
            return people
        centred = faces[people] - faces[people].mean(0, keepdims=True)
        people = people[xp.argsort(xp.linalg.svd(centred, full_matrices=False)[0][:, 0])]
        half = np.sum(slots <= (slots[0] + slots[-1]) // 2)
        halves = slice(half), slice(half, None)
        return xp.concatenate([ordered(people[part], slots[part]) for part in halves])

    return xp.asarray(slots)[xp.argsort(ordered(xp.arange(len(faces)), slots))]


def reassign(before: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns an assignment after `enroll` or `remove`, and the earlier batches that live on.

    `classes` holds each person's index in `before`, or -1. Newcomers join the smallest batch. So
    do the people of a batch that has shrunk under half the largest: in its few dimensions every
    probe would be near.
    """
    assignment = np.where(classes >= 0, before[classes], -1)
    sizes = np.bincount(assignment[assignment >= 0], minlength=before.max() + 1)
    lives = sizes >= max(2, sizes.max() / 2)
    lives[sizes.argmax()] = True
    kept = np.flatnonzero(lives)
    for person in np.flatnonzero(~np.isin(assignment, kept)):
        assignment[person] = kept[sizes[kept].argmin()]
        sizes[assignment[person]] += 1
    return np.searchsorted(kept, assignment), kept


def ranks(labels: np.ndarray) -> np.ndarray:
    """Returns how many earlier images have the same label, [images]."""
    order = np.argsort(labels, kind="stable")
    result = np.empty_like(order)
    result[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return result


def _priority(labels: np.ndarray) -> np.ndarray:
    """Orders the images: up to three of each person in turn, then three more.

    A lone image shows no likeness, so it comes at the end of the first round. Multiples of the
    golden ratio order the people so that any first few are spread evenly over them all.
    """
    rounds = np.where(np.bincount(labels)[labels] == 1, 0.5, ranks(labels) // 3)
    return np.lexsort((labels * 0.6180339887 % 1, rounds))


def sample(labels: np.ndarray, most: int) -> np.ndarray:
    """Returns up to `most` images, a few each of people spread evenly."""
    return np.sort(_priority(labels)[:most])


def split(labels: np.ndarray, assignment: AnyArray, count: int, most: int | None = None) -> Batches:
    """Returns the `count` batches. With `most`, a larger one is cut to a `sample` of that many.

    A traced assignment must be even. Its batches are padded to fit the people with most images.
    """
    xp, priority = namespace(assignment), _priority(labels)
    order = np.argsort(ranks(labels), kind="stable")
    members = xp.asarray(assignment)[labels][None, :] == np.arange(count)[:, None]
    if most is not None:
        members &= (xp.cumsum(members[:, priority], 1) <= most)[:, np.argsort(priority)]
    by_person, starts = np.argsort(labels, kind="stable"), np.cumsum([0, *np.bincount(labels)[:-1]])
    present = members[:, by_person[starts]]  # A sample that holds anyone holds their first image.
    sizes = members.sum(1, keepdims=True)
    if traced(assignment):
        classes = -(-len(assignment) // count)
        length = min(np.sort(np.bincount(labels))[-classes:].sum(), most or len(labels))
    else:
        classes, length = int(present.sum(1).max()), sizes.max()
    places = np.arange(length)[None, :]
    first = xp.argsort(~members[:, order], axis=1, stable=True)
    images = xp.asarray(order)[xp.take_along_axis(first, xp.minimum(places, sizes - 1), 1)]
    local = xp.take_along_axis(xp.cumsum(present, 1) - 1, xp.asarray(labels)[images], 1)
    return Batches(images, xp.where(places < sizes, local, -1).astype(np.int32), classes)


def join(
    scores: Shaped[AnyArray, "batches probes slots"], assignment: Int[AnyArray, " classes"]
) -> Shaped[AnyArray, "probes classes"]:
    """Gives each class the scores that it got in its own batch."""
    xp = namespace(scores, assignment)
    scores, assignment = xp.asarray(scores), xp.asarray(assignment)
    members = assignment[None, :] == xp.arange(len(scores), dtype=assignment.dtype)[:, None]
    local = xp.where(members, xp.cumsum(members, 1) - 1, 0).sum(0)
    return scores.swapaxes(0, 1)[:, assignment, local]
