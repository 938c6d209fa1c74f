"""Fills the scratch folder with the data, and with the models that some sides read."""

import numpy as np

import fkjax
from experiments.benchmark import made_up
from experiments.benchmark.workload import EACH, PEOPLE, TRAINED, Workload
from fkjax.io.dataset import Dataset
from fkjax.io.pixels import DEFAULT_SIZE
from fkjax.io.splits import split
from fkjax.recognition.faces import prepare


def write_data(work: Workload, path: str | None) -> str:
    """Writes the gallery and the probes, and returns a line that says what they are."""
    if path is None:
        images, labels = made_up.people(work.people(PEOPLE), EACH)
        data = Dataset(images, labels, tuple(map(str, range(len(labels)))))
    else:
        data = fkjax.load_dataset(path, size=DEFAULT_SIZE)
    gallery, probes = split(data, train_per_class=TRAINED)
    people = np.unique(data.labels[gallery])
    if path is not None:
        people = people[: work.people(len(people))]
    counts = []
    for name, rows in {"gallery": gallery, "probes": probes}.items():
        rows = rows[np.isin(data.labels[rows], people)]
        if len(people) < 3 or not len(rows):
            raise ValueError(f"--data needs three people or more, with over {TRAINED} images each.")
        images = prepare(data.images[rows], DEFAULT_SIZE, {}).images[..., 0]
        labels = np.searchsorted(people, data.labels[rows]).astype(np.int32)
        np.savez(work.scratch / f"{name}.npz", images=images, labels=labels)
        counts.append(len(rows))
    source = path or "made up from the ORL faces (Olivetti Research Laboratory)"
    return f"{source}; {len(people):,} people, {counts[0]:,} training images, {counts[1]:,} probes"


def for_recipe(images: np.ndarray, recipe: str) -> np.ndarray:
    """Gives the images a second band, their negative, if the recipe is for two sensors."""
    paired = recipe.startswith("band_") or recipe.endswith("_fusion")
    return np.stack([images, 255 - images], -1) if paired else images


def write_model(work: Workload, recipe: str) -> None:
    """Fits one of `recipes.NAMED` to the gallery, and saves the model."""
    gallery = work.part("gallery")
    images = for_recipe(gallery.images, recipe)
    model = fkjax.fit(images, gallery.names, recipe=fkjax.recipes.NAMED[recipe]())
    fkjax.save(model, work.model_file(recipe))
