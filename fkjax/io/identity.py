"""Recognising the same pixels under different names."""

import hashlib
from collections.abc import Iterable

import numpy as np


def digest(image: np.ndarray) -> bytes:
    """Returns a hash of an image's shape and pixels."""
    values = image + 0.0 if image.dtype.kind == "f" else image  # Minus zero equals zero.
    return hashlib.sha256(np.ascontiguousarray(values).data).digest() + str(image.shape).encode()


def content_ids(images: Iterable[np.ndarray]) -> np.ndarray:
    """Returns a number [N] for each image, equal for identical ones: the index of the first."""
    first: dict[bytes, int] = {}
    ids = [first.setdefault(digest(np.asarray(image)), at) for at, image in enumerate(images)]
    return np.array(ids, dtype=np.int64)
