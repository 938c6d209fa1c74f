"""Groups faces by person, without being told how many people there are."""

from collections.abc import Sized
from typing import Any

import numpy as np

MAX_IMAGES = 20_000  # Every pair's score is held, twice.


def _check(count: int) -> None:
    if count > MAX_IMAGES:
        raise ValueError(f"{count:,} images are past cluster's limit of {MAX_IMAGES:,}; split them")


def limited(images: Any) -> Any:
    """Returns `images`, or refuses them at once if there are plainly too many."""
    if isinstance(images, Sized) and not isinstance(images, bytes | bytearray | str):
        _check(len(images))
    return images


def groups(vectors: np.ndarray, least: float) -> np.ndarray:
    """Joins groups, the most alike first, while their faces' mean cosine is at least `least`."""
    from scipy.cluster import hierarchy  # Slow to import.

    _check(len(vectors))
    if len(vectors) < 2:
        return np.zeros(len(vectors), int)
    distances = [
        1 - row[at + 1 :]
        for start in range(0, len(vectors), 256)
        for at, row in enumerate(vectors[start : start + 256] @ vectors[start:].T)
    ]
    tree = hierarchy.linkage(np.maximum(np.concatenate(distances), 0), "average")
    _, first, numbers = np.unique(
        hierarchy.fcluster(tree, 1 - least, "distance"), return_index=True, return_inverse=True
    )
    return np.argsort(np.argsort(first))[numbers]
