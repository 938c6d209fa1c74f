"""Reads a pretrained network's vectors, and finds each image's row."""

import itertools
import math
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fkjax.io import limits
from fkjax.io.array_files import npz_arrays
from fkjax.io.dataset import Dataset
from fkjax.io.decode import UnusableImageError
from fkjax.io.file_names import FileNames
from fkjax.io.notes import some
from fkjax.io.row_check import KnownImages, RowCheck


class EmbeddingFile:
    """An .npz file with `embeddings` [N, D] and perhaps `paths` [N].

    Given a model's training set, it also refuses rows that the model shows to be another file's.
    """

    def __init__(self, file: str | os.PathLike[str], training: KnownImages | None = None) -> None:
        self._file = Path(file).expanduser()
        self._vectors, self._paths = _read(self._file)
        self._names = FileNames(self._file, self._paths)
        self._check = None
        if training is not None and self._paths:
            self._check = RowCheck(training, self._names, self._vectors)

    def of(self, path: str | os.PathLike[str], image: np.ndarray | None = None) -> np.ndarray:
        """Returns the vector of a file, whose prepared image may be given, or raises an error."""
        if not self._paths:
            raise ValueError(f"{self._file} needs the array `paths`, to say whose each row is.")
        path = Path(path)
        if (match := self._names.find(path)) is None:
            raise UnusableImageError(
                f"{self._file} has no row of its own for {path}. Its paths "
                f"({some(self._paths, 1)}) must name each image once, relative to the data set."
            )
        if self._check and image is not None and (reason := self._check.objection(match, image)):
            raise self._names.refusal(match.row, path, f"{reason}, so {path} has no row of its own")
        self._names.claim(match, path)
        return self._finite(self._vectors[[match.row]], [path])[0]

    def of_all(
        self, paths: Sequence[str | os.PathLike[str]], images: Sequence[np.ndarray] = ()
    ) -> np.ndarray:
        """Returns the vectors [N, D] of some files, whose prepared images may be given too."""
        if self._paths:
            return np.stack([self.of(*pair) for pair in itertools.zip_longest(paths, images)])
        if len(self._vectors) != len(paths):
            raise ValueError(
                f"{self._file}: embeddings must be numbers [{len(paths)}, D], a row for each "
                f"image, not {self._vectors.shape}."
            )
        return self._finite(self._vectors, paths)

    def _finite(self, vectors: np.ndarray, paths: Sequence[object]) -> np.ndarray:
        if bad := list(itertools.compress(paths, ~np.isfinite(vectors).all(axis=1))):
            raise UnusableImageError(
                f"{self._file} has NaN or infinite values for {some(bad)}. Compute them again."
            )
        return vectors


def load_embeddings(
    file: str | os.PathLike[str], images: Dataset | Sequence[str | os.PathLike[str]]
) -> np.ndarray:
    """Returns float32 [N, D]: a row for each image of a data set, or for each of some paths.

    The .npz file holds `embeddings` and `paths`, relative to the set or to the file's own folder.
    Without `paths` the rows are in the images' order.
    """
    return EmbeddingFile(file).of_all(images.paths if isinstance(images, Dataset) else images)


def _read(file: Path) -> tuple[np.ndarray, list[str]]:
    arrays = npz_arrays(file)
    if "embeddings" not in arrays:
        raise ValueError(f"{file} needs the array embeddings, but has {some(list(arrays))}.")
    vectors, paths = arrays["embeddings"], arrays.get("paths")
    count = None if paths is None else math.prod(paths.shape)
    if (
        vectors.dtype.kind not in "buif"
        or len(vectors.shape) != 2
        or 0 in vectors.shape
        or count not in (None, vectors.shape[0])
    ):
        raise ValueError(
            f"{file}: embeddings must be numbers [{count or 'N'}, D], a row for each path, not "
            f"{vectors.dtype} {vectors.shape}."
        )
    if 4 * math.prod(vectors.shape) > limits.MAX_EMBEDDING_BYTES:
        raise ValueError(
            f"{file} has embeddings {vectors.shape}, over the limit of "
            f"{limits.MAX_EMBEDDING_BYTES >> 30} GiB as float32. Save only the rows that you need."
        )
    names = [] if paths is None else paths.read_list(f"The paths of {file}").ravel().tolist()
    texts = [os.fsdecode(name) if isinstance(name, bytes) else str(name) for name in names]
    return vectors.read().astype(np.float32, copy=False), texts
