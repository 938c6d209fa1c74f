"""Reads a pretrained network's vectors, in the order of a set of images."""

import collections
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fkjax.io.arrays import read_npz
from fkjax.io.dataset import Dataset
from fkjax.io.entries import longest_end, name_parts
from fkjax.io.notes import some


def load_embeddings(
    file: str | os.PathLike[str], images: Dataset | Sequence[str | os.PathLike[str]]
) -> np.ndarray:
    """Returns float32 [N, D]: a row for each image of a data set, or for each of some paths.

    The .npz file holds `embeddings` and `paths`, relative to the set; an image gets the row whose
    path matches the longest end of its own. Without `paths` the rows are in the images' order.
    """
    paths = [Path(path) for path in (images.paths if isinstance(images, Dataset) else images)]
    arrays = read_npz(Path(file).expanduser(), ("embeddings",), ("paths",))
    vectors = arrays["embeddings"]
    count = arrays["paths"].size if "paths" in arrays else len(paths)
    if vectors.dtype.kind not in "buif" or vectors.ndim != 2 or len(vectors) != count:
        raise ValueError(
            f"{file}: embeddings must be numbers [{count}, D], a row for each "
            f"{'path' if 'paths' in arrays else 'image'}, not {vectors.dtype} {vectors.shape}."
        )
    if "paths" in arrays:
        vectors = vectors[_rows(arrays["paths"].ravel().astype(str).tolist(), paths, file)]
    if bad := [paths[at] for at in np.flatnonzero(~np.isfinite(vectors).all(axis=1))]:
        raise ValueError(f"{file} has NaN or infinite values for {some(bad)}. Compute them again.")
    return vectors.astype(np.float32)


def _rows(names: list[str], paths: list[Path], file: object) -> list[int]:
    listed = collections.defaultdict(list)
    for row, name in enumerate(names):
        listed[name_parts(name)].append(row)
    owners: dict[int, Path] = {}
    rows = []
    for path in paths:
        found = listed.get(longest_end(path, listed), [])
        if len(found) > 1:  # Such as 1.png beside 1.jpg.
            found = [row for row in found if names[row].endswith(path.name)]
        if len(found) != 1 or owners.setdefault(found[0], path).resolve() != path.resolve():
            raise ValueError(
                f"{file} has no row of its own for {path}. Its paths ({some(names, 1)}) must name "
                "each image once, relative to the data set."
            )
        rows.append(found[0])
    return rows
