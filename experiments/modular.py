"""The modular thesis's systems beside the default, on clean, harshly lit and covered probes.

A recipe that ends in _phase works on phase congruency, and one that ends in _contrast on local
contrast. The adaptive and the neighbourhood modules are reconstructions.
"""

import sys
from collections.abc import Iterator

from absl import flags

from experiments import runner
from experiments.runner import Report, Study
from experiments.study_parts import spoiling
from experiments.support import list_flags
from experiments.support.results import Results, Row
from experiments.support.trial import Trial
from fkjax import plots, recipes
from fkjax.images import degrade
from fkjax.modular.recipes import SINGLE_SENSOR

CONDITIONS: dict[str, spoiling.Change] = {
    "clean": lambda images, seed: images,
    "light": lambda images, seed: degrade.side_light(images, seed=seed),
    "eyes": lambda images, seed: degrade.cover_eyes(images),
    "mouth": lambda images, seed: degrade.cover_mouth(images),
    "block": lambda images, seed: degrade.cover_block(images, seed=seed),
}
_NOTES = (
    "Rank-1 error (%) with a simulated side light, or with the eyes, the mouth or a block covered.",
    "The adaptive and the neighbourhood modules are reconstructions.",
)


def define(values: flags.FlagValues) -> None:
    """Defines the study's flags."""
    spoiling.define(values)
    systems = ",".join(["default", *SINGLE_SENSOR])
    list_flags.define_names(values, "recipes", systems, "What to fit.", choices=[*recipes.NAMED])
    list_flags.define_names(values, "conditions", "all", "The probes.", choices=[*CONDITIONS])


def measure(trial: Trial, values: flags.FlagValues) -> Iterator[Row]:
    """Yields each recipe's error under each condition."""
    probes = spoiling.spoil(trial, trial.test, CONDITIONS, values.conditions)
    settings = [recipes.NAMED[name]() for name in values.recipes]
    found = spoiling.errors(trial, settings, spoiling.clean(trial)[trial.train], [*probes.values()])
    for name, errors in zip(values.recipes, found, strict=True):
        for condition, error in zip(probes, errors, strict=True):
            yield {"recipe": name, "condition": condition, "error_percent": error}


def report(results: Results, values: flags.FlagValues) -> Report:
    """Draws the errors under each condition, and an example of each."""
    width, height = 2.2 + 2.2 / len(values.conditions), 1 + 0.25 * len(values.recipes)
    figure, axes = plots.panels(1, len(values.conditions), size=(width, height))
    colours = ["C1" if name == "default" else "C0" for name in values.recipes]
    for place, condition in zip(axes[0], values.conditions, strict=True):
        results.where(condition=condition).bars(place, "recipe", "error_percent", color=colours)
        place.set(title=condition, xlim=(0, 115))
        place.label_outer()
    figures = {"errors": figure, "conditions": spoiling.draw_examples(results, values.conditions)}
    return Report(figures, spoiling.cross_table(results, "condition"), _NOTES)


STUDY = Study("modular", __doc__, define, measure, report)

if __name__ == "__main__":
    sys.exit(runner.run(STUDY, sys.argv[1:]))
