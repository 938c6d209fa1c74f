"""What the studies of spoiled probes share. Training images are never spoiled.

Every image is first brought to 88x72 and 0..255, so that a pixel of blur or a grey level of noise
means the same on every data set.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
from absl import flags
from matplotlib.figure import Figure

from experiments.support.results import Results, Row
from experiments.support.trial import Trial
from fkjax import plots
from fkjax.io.pixels import DEFAULT_SIZE
from fkjax.models.pure import apply, learn
from fkjax.recognition.recipe import Recipe

Change = Callable[[np.ndarray, int], np.ndarray]  # Of grey images, given a seed.


def define(values: flags.FlagValues) -> None:
    """Makes one repeat the default, and refuses vectors of the images before they were spoiled."""
    values.set_default("repeats", 1)
    text = "it describes clean images, and this study spoils them. Drop it."
    flags.register_validator("embeddings", lambda path: path is None, text, values)


def clean(trial: Trial) -> np.ndarray:
    """Returns all of the data's images: uint8 [images, 88, 72, bands]."""
    return trial.source.faces(DEFAULT_SIZE).images


def spoil(
    trial: Trial, rows: np.ndarray, changes: Mapping[str, Change], names: Sequence[str]
) -> dict[str, np.ndarray]:
    """Returns some images under each named change, and keeps one of each for `draw_examples`."""
    bands = np.moveaxis(clean(trial)[rows], 3, 0)
    probes = {
        name: np.stack([np.rint(changes[name](b, trial.seed)).astype(np.uint8) for b in bands], 3)
        for name in names
    }
    trial.kept["examples"] = np.stack([images[0] for images in probes.values()])
    return probes


def errors(
    trial: Trial, recipes: Sequence[Recipe], training: np.ndarray, probes: Sequence[np.ndarray]
) -> Iterator[list[float]]:
    """Fits each recipe once, and yields its error on each version of the test images."""
    for recipe in recipes:
        fitted = learn(recipe, training, trial.columns(trial.train))
        yield [trial.error_percent(np.asarray(apply(fitted, images))) for images in probes]


def cross_table(results: Results, across: str, heading: str = "{}") -> list[Row]:
    """Returns a row for each recipe, with its mean error at each value of the column `across`."""
    return [
        recipe
        | {
            heading.format(setting[across]): cell.spread("error_percent")[0]
            for setting, cell in group.groups(across)
        }
        for recipe, group in results.groups("recipe")
    ]


def draw_examples(results: Results, titles: Sequence[str]) -> Figure:
    """Draws the first repeat's examples in a row."""
    figure, axes = plots.panels(1, len(titles), size=(1.1, 1.55))
    for place, image, title in zip(axes[0], results.kept[0]["examples"], titles, strict=True):
        plots.draw_face(place, image)
        place.set_title(title, fontsize="small")
    return figure
