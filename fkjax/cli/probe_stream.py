"""Probes on their way from files to a model, a bounded number at a time."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from absl import flags
from tqdm import tqdm

from fkjax import data_flags
from fkjax.cli import inputs
from fkjax.cli.console import count, say
from fkjax.io.decode import UnusableImageError
from fkjax.io.probes import Probe, stream_probes
from fkjax.models.model import Model

_BATCH_IMAGES = 256
_BATCH_BYTES = 2**26
_REFUSED = 3
# The reading flags that are neither the model's to say nor the command's own concern.
_FINDING = {"layout", "pattern", "eyes", "detect", "feret_set", "image_shape"}


class Item(NamedTuple):
    """One probe, with no image if it cannot be used."""

    path: str
    label: str = ""
    image: np.ndarray | None = None
    vector: np.ndarray | None = None


class Batch(NamedTuple):
    """Usable probes, already aligned or cut, with any labels and any embeddings."""

    paths: tuple[str, ...]
    labels: tuple[str, ...]
    images: tuple[np.ndarray, ...]
    embeddings: np.ndarray | None

    @classmethod
    def of(cls, items: Sequence[Item]) -> "Batch":
        """Joins some usable probes."""
        paths, labels, images, vectors = zip(*items, strict=True)
        return cls(paths, labels, images, None if vectors[0] is None else np.stack(vectors))


def batches(rows: Iterable[Sequence[Item]], *, live: bool = True) -> Iterator[tuple[Batch, ...]]:
    """Yields a batch for each column of some rows. A row with an unusable probe is left out.

    `live` says that each batch's answers are printed as they come.
    """
    waiting, size = [], 0
    # Answers on a terminal show the progress themselves, and a log file needs no bar.
    hidden = (live and sys.stdout.isatty()) or not sys.stderr.isatty()
    for row in tqdm(rows, unit=" images", leave=False, disable=hidden):
        images = [item.image for item in row if item.image is not None]
        if len(images) < len(row):
            continue
        waiting.append(row)
        size += sum(image.nbytes for image in images)
        if len(waiting) * len(row) >= _BATCH_IMAGES or size >= _BATCH_BYTES:
            yield tuple(map(Batch.of, zip(*waiting, strict=True)))
            waiting, size = [], 0
    if waiting:
        yield tuple(map(Batch.of, zip(*waiting, strict=True)))


class ProbeStream:
    """Reads probes for a model, and names and counts those that cannot be used."""

    def __init__(self, options: flags.FlagValues, model: Model) -> None:
        self.failures = 0
        self.intake = inputs.intake(options, model)
        self._vectors = inputs.embedding_file(options, model)
        self._skip = options.skip_unusable
        given = data_flags.keywords(options)
        self._finding = {name: given[name] for name in given.keys() & _FINDING}

    def items(self, sources: Sequence[str], *, labelled: bool = False) -> Iterator[Item]:
        """Checks the sources at once, then yields every probe in its place, usable or not."""
        probes = stream_probes(sources, self.intake, labelled=labelled, **self._finding)

        def read() -> Iterator[Item]:
            probe = None
            for probe in probes:
                yield self._item(probe)
            if probe is None:
                raise ValueError(f"There is no image in {', '.join(sources)}.")

        return read()

    def batches(
        self, sources: Sequence[str], *, labelled: bool = False, live: bool = True
    ) -> Iterator[Batch]:
        """Checks the sources at once, then yields their usable probes."""
        rows = zip(self.items(sources, labelled=labelled))
        return (batch for (batch,) in batches(rows, live=live))

    def fail(self, path: str, reason: object) -> None:
        """Reports a probe that gets no answer."""
        self.failures += 1
        say(f"Cannot use {path}: {reason}")

    def finish(self, outcome: str, *, refused: bool | None = None) -> int:
        """Says how it went and returns the exit status. Give `refused` only under --check."""
        failed = f"; {count(self.failures, 'image')} could not be used" if self.failures else ""
        say(outcome + failed)
        if self.failures and not self._skip:
            return 1
        return _REFUSED if refused is not None and (refused or self.failures) else 0

    def _item(self, probe: Probe) -> Item:
        if probe.image is None:
            self.fail(probe.path, probe.problem)
            return Item(probe.path)
        try:
            vector = self._vectors.of(probe.path, probe.image) if self._vectors else None
        except UnusableImageError as error:
            self.fail(probe.path, error)
            return Item(probe.path)
        return Item(probe.path, probe.label, probe.image, vector)
