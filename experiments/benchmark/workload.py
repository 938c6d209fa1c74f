"""The images that every side works on, kept in a scratch folder as uint8 88x72."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from experiments.benchmark import made_up

PEOPLE, EACH, TRAINED = 256, 7, 3  # As in lfw7, and in the thesis.
_SMALL_PEOPLE, _FEWEST_PEOPLE = 40, 8


class Labelled(NamedTuple):
    """Images [images, 88, 72] and their labels in 0..classes-1."""

    images: np.ndarray
    labels: np.ndarray

    @property
    def classes(self) -> int:
        """The number of people."""
        return int(self.labels.max()) + 1

    @property
    def names(self) -> np.ndarray:
        """The labels as text, which sorts as they do."""
        return np.array([f"p{label:05}" for label in self.labels])

    def error(self, predicted: np.ndarray) -> float:
        """Returns the share of wrong labels, given as numbers or as `names`."""
        right = self.names if predicted.dtype.kind == "U" else self.labels
        return float(np.mean(predicted != right))


class Workload(NamedTuple):
    """The data of a run."""

    scratch: Path  # A folder that is deleted after the run.
    size: float = 1.0  # The share of the full counts to use.
    small: bool = False  # Keep only as many people as ORL has.

    def scaled(self, count: int, least: int = 1) -> int:
        """Returns a count times `size`."""
        return max(least, round(count * self.size))

    def people(self, count: int) -> int:
        """Returns a number of people times `size`."""
        return self.scaled(count, _FEWEST_PEOPLE)

    def part(self, name: str) -> Labelled:
        """Returns the "gallery" or the "probes"."""
        with np.load(self.scratch / f"{name}.npz") as file:
            data = Labelled(**file)
        if not self.small:
            return data
        kept = data.labels < self.people(_SMALL_PEOPLE)
        return Labelled(data.images[kept], data.labels[kept])

    def exactly(self, count: int) -> Labelled:
        """Returns `count` images times `size`: the gallery, the probes, and then varied copies."""
        both = zip(self.part("gallery"), self.part("probes"), strict=True)
        images, labels = map(np.concatenate, both)
        rows = np.arange(self.scaled(count, TRAINED * _FEWEST_PEOPLE)) % len(images)
        chosen, rng = images[rows], np.random.default_rng(0)
        for row in range(len(images), len(rows)):
            chosen[row] = made_up.varied(chosen[row], rng)
        return Labelled(chosen, np.unique(labels[rows], return_inverse=True)[1].astype(np.int32))

    def model_file(self, recipe: str) -> Path:
        """Returns where the gallery's model is kept."""
        return self._place(f"{recipe}.fkjax")

    def photos(self, *parts: str) -> Path:
        """Returns a folder with a folder of PNG files for each person, written on first use."""
        folder = self._place("+".join(parts))
        if not folder.exists():
            for part in parts:
                data = self.part(part)
                for number, (image, name) in enumerate(zip(data.images, data.names, strict=True)):
                    (folder / name).mkdir(parents=True, exist_ok=True)
                    Image.fromarray(image).save(folder / name / f"{part}{number}.png")
        return folder

    def _place(self, name: str) -> Path:
        return self.scratch / f"{'small' if self.small else 'large'}-{name}"
