"""Users' labels, checked so that they come back exactly as they were given."""

from typing import Any

import numpy as np

from fkjax.io.pictures import concrete


def checked_labels(labels: Any, images: int) -> np.ndarray:
    """Returns one string or 64-bit number for each image."""
    given = np.asarray(concrete(labels, "labels"))
    if given.shape != (images,):
        raise ValueError(f"labels must hold one label for each of {images} images: {given.shape}")
    if given.dtype.kind in "OUT":
        if len({isinstance(label, str) for label in labels}) > 1:
            raise ValueError("labels mixes text with numbers or missing values; use one kind")
        given = np.array(given.tolist())
    if given.dtype.kind == "f" and not np.isfinite(given).all():
        raise ValueError("labels has NaN; give every image a label")
    values = np.array(labels, object).tolist()
    if given.dtype.kind == "f" and all(isinstance(v, int) and v >= 0 for v in values):
        given = np.array(values, np.uint64)  # NumPy makes floats of small and huge integers.
    if given.dtype.kind not in "biufUS":
        raise ValueError(f"labels must be strings or 64-bit integers, not {given.dtype}")
    if given.tolist() != values:
        raise ValueError(f"labels cannot be kept exactly as {given.dtype}; give them as strings")
    return given


def places(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Returns each label's index in `classes`, or -1."""
    index = {label: column for column, label in enumerate(classes.tolist())}
    return np.array([index.get(label, -1) for label in labels.tolist()], int)
