"""Tells whether a row of an embeddings file is a probe's own, from what a model remembers.

A model stores no paths, but its vectors pick out the rows that it was trained on, and its images
show whether the files that those rows name under some folder are the ones that it saw.
"""

import collections
import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fkjax.io.file_names import FileNames, Match, container
from fkjax.io.intake import Intake
from fkjax.io.likeness import same_photo
from fkjax.io.probes import stream_probes

_WITNESSES = 5


class KnownImages(NamedTuple):
    """A model's images [N, H, W, bands], their embeddings [N, D], and how files are read for it."""

    images: np.ndarray
    vectors: np.ndarray
    intake: Intake


class RowCheck:
    """Compares the files that an embeddings file names with a model's training images."""

    def __init__(self, training: KnownImages, names: FileNames, vectors: np.ndarray) -> None:
        self._training, self._names = training, names
        listed, known = _unique_rows(vectors), _unique_rows(training.vectors)
        self._trained = {row: known[vector] for vector, row in listed.items() if vector in known}
        self._witnesses = list(self._trained or range(len(vectors)))
        self._is_the_set = functools.cache(self._judge)

    def objection(self, match: Match, image: np.ndarray) -> str | None:
        """Returns why a row may not be given to a prepared image, or None."""
        if match.row in self._trained:
            shown = self._shows(image, match.row)
            return None if shown else "is that of a training image with other pixels"
        if self._names.is_exact(match) or self._is_the_set(match.root):
            return None
        return f"is relative to a set that {match.root} does not hold"

    def _judge(self, root: Path) -> bool:
        """Whether most of the training files are under a folder, and show what the model saw."""
        files = {row: file for row in self._witnesses if (file := self._names.under(root, row))}
        if 2 * len(files) <= len(self._witnesses):
            return False
        rows = [row for row in files if row in self._trained]
        images = {row: self._read(files[row]) for row in rows[:: len(rows) // _WITNESSES + 1]}
        votes = [self._shows(image, row) for row, image in images.items() if image is not None]
        return not votes or 2 * sum(votes) > len(votes)

    def _read(self, file: Path) -> np.ndarray | None:
        try:
            probes = stream_probes(container(file), self._training.intake)
            return next((probe.image for probe in probes if Path(probe.path) == file), None)
        except ValueError:
            return None

    def _shows(self, image: np.ndarray, row: int) -> bool:
        return same_photo(image, self._training.images[self._trained[row]])


def _unique_rows(vectors: np.ndarray) -> dict[bytes, int]:
    """Maps each vector that occurs once to its row. One that repeats identifies no image."""
    keys = [vector.tobytes() for vector in vectors]
    counts = collections.Counter(keys)
    return {key: row for row, key in enumerate(keys) if counts[key] == 1}
