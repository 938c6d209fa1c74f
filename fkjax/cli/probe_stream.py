"""Probes on their way from files to a model, a bounded number at a time."""

import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from absl import flags
from tqdm import tqdm

from fkjax import data_flags
from fkjax.cli import inputs
from fkjax.cli.console import say
from fkjax.io.decode import UnusableImageError
from fkjax.io.probes import stream_probes
from fkjax.models.model import Model

_BATCH_IMAGES = 256
_BATCH_BYTES = 2**26
# The reading flags that are neither the model's to say nor the command's own concern.
_FINDING = {"layout", "pattern", "eyes", "detect", "feret_set", "image_shape"}


class Batch(NamedTuple):
    """Usable probes, already aligned or cut, with any labels and any embeddings."""

    paths: tuple[str, ...]
    labels: tuple[str, ...]
    images: tuple[np.ndarray, ...]
    embeddings: np.ndarray | None


class ProbeStream:
    """Yields batches of probes, and names and counts those that cannot be used."""

    def __init__(
        self,
        options: flags.FlagValues,
        sources: Sequence[str],
        model: Model,
        *,
        labelled: bool = False,
    ) -> None:
        self.failures = 0
        self._sources = sources
        self._vectors = inputs.embedding_file(options, model)
        given = data_flags.keywords(options)
        self._probes = stream_probes(
            sources,
            inputs.intake(options, model),
            labelled=labelled,
            **{name: given[name] for name in given.keys() & _FINDING},
        )

    def fail(self, path: str, reason: object) -> None:
        """Reports a probe that gets no answer."""
        self.failures += 1
        say(f"Cannot use {path}: {reason}")

    def __iter__(self) -> Iterator[Batch]:
        waiting, size, seen = [], 0, 0
        # Rows on a terminal show the progress themselves, and a log file needs no bar.
        hidden = sys.stdout.isatty() or not sys.stderr.isatty()
        for probe in tqdm(self._probes, unit=" images", leave=False, disable=hidden):
            seen += 1
            if probe.image is None:
                self.fail(probe.path, probe.problem)
                continue
            try:
                vector = self._vectors.of(probe.path, probe.image) if self._vectors else None
            except UnusableImageError as error:
                self.fail(probe.path, error)
                continue
            waiting.append((probe.path, probe.label, probe.image, vector))
            size += probe.image.nbytes
            if len(waiting) == _BATCH_IMAGES or size >= _BATCH_BYTES:
                yield self._batch(waiting)
                waiting, size = [], 0
        if waiting:
            yield self._batch(waiting)
        if not seen:
            raise ValueError(f"There is no image in {', '.join(self._sources)}.")

    def _batch(self, probes: list) -> Batch:
        paths, labels, images, vectors = zip(*probes, strict=True)
        return Batch(paths, labels, images, np.stack(vectors) if self._vectors else None)
