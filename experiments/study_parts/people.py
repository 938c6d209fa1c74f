"""Draws of people and of their images, for the studies that divide the data themselves."""

import numpy as np

from fkjax.io.identity import content_ids


def distinct_rows(images: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
    """Returns each person's images in their order, without copies, so that none tests itself."""
    rows = np.unique(content_ids(images))
    rows = rows[np.argsort(labels[rows], kind="stable")]
    return np.split(rows, np.unique(labels[rows], return_index=True)[1][1:])


def some_of(rows: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """Returns up to `most` of the rows, in a random order."""
    return rng.permutation(rows)[:most]
