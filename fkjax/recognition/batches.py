"""Batches of people (sections 5.1 and 6.1.1). An assignment is each class's batch, [classes]."""

from typing import NamedTuple

import numpy as np


class Batch(NamedTuple):
    """Some people's images. All batches of one gallery are padded to the same shapes."""

    people: np.ndarray  # The gallery's number of each class here; not padded.
    images: np.ndarray  # [images], rows of the gallery
    labels: np.ndarray  # [images], indices into `people`, or -1 for padding
    classes: int  # The most people in any batch.


def arbitrary(classes: int, batch_size: int | None) -> np.ndarray:
    """Splits the classes in order, as evenly as possible, into batches of about `batch_size`."""
    count = 1 if batch_size is None else max(1, min(round(classes / batch_size), classes // 2))
    return np.arange(classes) * count // classes


def clustered(faces: np.ndarray, batch_size: int | None) -> np.ndarray:
    """Like `arbitrary`, but people whose mean `faces` [classes, D] are alike stay together.

    The people are halved again and again along the direction in which they differ most.
    """
    slots = arbitrary(len(faces), batch_size)
    assignment = np.empty_like(slots)

    def divide(people: np.ndarray, slots: np.ndarray) -> None:
        if slots[0] == slots[-1]:
            assignment[people] = slots
            return
        centred = faces[people] - faces[people].mean(0)
        people = people[np.argsort(np.linalg.svd(centred, full_matrices=False)[0][:, 0])]
        first = slots <= (slots[0] + slots[-1]) // 2
        divide(people[first], slots[first])
        divide(people[~first], slots[~first])

    divide(np.arange(len(faces)), slots)
    return assignment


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


def split(labels: np.ndarray, assignment: np.ndarray, most: int | None = None) -> list[Batch]:
    """Returns the batches, each with everyone's first image first.

    With `most`, a larger batch is cut to that many images, of people spread evenly over it.
    """
    chosen = []
    for batch in range(assignment.max() + 1):
        images = np.flatnonzero(assignment[labels] == batch)
        if most is not None and len(images) > most:
            images = images[sample(labels[images], most)]
        chosen.append(images[np.argsort(ranks(labels[images]), kind="stable")])
    length = max(map(len, chosen))
    classes = max(len(np.unique(labels[images])) for images in chosen)
    batches = []
    for images in chosen:
        people, local = np.unique(labels[images], return_inverse=True)
        spare = (0, length - len(images))
        local = np.pad(local.astype(np.int32), spare, constant_values=-1)
        batches.append(Batch(people, np.pad(images, spare, mode="edge"), local, classes))
    return batches


def sample(labels: np.ndarray, most: int) -> np.ndarray:
    """Returns `most` images: up to three of each person in turn, then three more.

    A lone image shows no likeness, so it comes at the end of the first round.
    """
    rounds = np.where(np.bincount(labels)[labels] == 1, 0.5, ranks(labels) // 3)
    return np.sort(np.lexsort((labels * 0.6180339887 % 1, rounds))[:most])
