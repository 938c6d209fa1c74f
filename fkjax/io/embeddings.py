"""Reads a pretrained network's vectors, and finds each image's row."""

import collections
import itertools
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fkjax.io.arrays import read_npz
from fkjax.io.dataset import Dataset
from fkjax.io.entries import longest_end, name_parts
from fkjax.io.notes import some


class EmbeddingFile:
    """An .npz file with `embeddings` [N, D] and perhaps `paths` [N]."""

    def __init__(self, file: str | os.PathLike[str]) -> None:
        arrays = read_npz(Path(file).expanduser(), ("embeddings",), ("paths",))
        vectors = arrays["embeddings"]
        self.names = arrays["paths"].ravel().astype(str).tolist() if "paths" in arrays else []
        if (
            vectors.dtype.kind not in "buif"
            or vectors.ndim != 2
            or ("paths" in arrays and len(vectors) != len(self.names))
        ):
            raise ValueError(
                f"{file}: embeddings must be numbers [{len(self.names) or 'N'}, D], a row for each "
                f"path, not {vectors.dtype} {vectors.shape}."
            )
        self.vectors = vectors.astype(np.float32)
        self._file = file
        self._owners: dict[int, Path] = {}
        self._listed = collections.defaultdict(list)
        for row, name in enumerate(self.names):
            self._listed[name_parts(name)].append(row)

    def of(self, image: str | os.PathLike[str]) -> np.ndarray:
        """Returns the row whose path matches the longest end of the image's own.

        Raises `LookupError` if there is no such row, another image had it, or it is not finite.
        """
        if not self.names:
            raise ValueError(f"{self._file} needs the array `paths`, to say whose each row is.")
        path = Path(image)
        found = self._listed.get(longest_end(path, self._listed), [])
        if len(found) > 1:  # Such as 1.png beside 1.jpg.
            found = [row for row in found if self.names[row].endswith(path.name)]
        if len(found) != 1 or self._owners.setdefault(found[0], path).resolve() != path.resolve():
            raise LookupError(
                f"{self._file} has no row of its own for {path}. Its paths "
                f"({some(self.names, 1)}) must name each image once, relative to the data set."
            )
        if not np.isfinite(self.vectors[found[0]]).all():
            raise LookupError(_not_finite(self._file, [path]))
        return self.vectors[found[0]]


def load_embeddings(
    file: str | os.PathLike[str], images: Dataset | Sequence[str | os.PathLike[str]]
) -> np.ndarray:
    """Returns float32 [N, D]: a row for each image of a data set, or for each of some paths.

    The .npz file holds `embeddings` and `paths`, relative to the set; an image gets the row whose
    path matches the longest end of its own. Without `paths` the rows are in the images' order.
    """
    paths = images.paths if isinstance(images, Dataset) else images
    table = EmbeddingFile(file)
    if table.names:
        try:
            return np.stack([table.of(path) for path in paths])
        except LookupError as error:
            raise ValueError(str(error)) from None
    if len(table.vectors) != len(paths):
        raise ValueError(
            f"{file}: embeddings must be numbers [{len(paths)}, D], a row for each image, not "
            f"{table.vectors.shape}."
        )
    if bad := list(itertools.compress(paths, ~np.isfinite(table.vectors).all(axis=1))):
        raise ValueError(_not_finite(file, bad))
    return table.vectors


def _not_finite(file: object, paths: Sequence[object]) -> str:
    return f"{file} has NaN or infinite values for {some(paths)}. Compute them again."
