"""The names of `fkjax` itself, and each named recipe."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import fkjax
from experiments.benchmark import made_up
from experiments.benchmark.case import Job
from experiments.benchmark.files import for_recipe
from experiments.benchmark.workload import Workload

# Each function's arguments, given the workload and the gallery's default model.
ARGUMENTS: dict[str, Callable[[Workload, fkjax.Model], tuple[Any, ...]]] = {
    "load_dataset": lambda work, _: (work.photos("gallery"),),
    "load_sample": lambda *_: (),
    "criterion_map": lambda work, _: (*work.part("gallery"), (24, 32), 1500.0),
    "fit": lambda work, _: work.part("gallery"),
    "scores": lambda work, model: (model, work.part("probes").images),
    "predict": lambda work, model: (model, work.part("probes").images),
    "identify": lambda work, model: (model, work.part("probes").images),
    "verify": lambda work, model: (model, work.part("probes").images, model.classes[0]),
    "embed": lambda work, model: (model, work.part("probes").images),
    "compare": lambda work, model: (model, *[work.part("probes").images[::s] for s in (1, -1)]),
    "cluster": lambda work, model: (model, work.part("probes").images),
    "learn": lambda work, model: (model.recipe, *work.part("gallery")),
    "apply": lambda work, model: (model.fitted, work.part("probes").images),
    "explain": lambda work, model: (model, work.part("probes").images[0]),
    "enroll": lambda _, model: (model, made_up.people(1, 3)[0][:, :, ::-1], ["newcomer"] * 3),
    "remove": lambda _, model: (model, model.classes[:1]),
    "save": lambda work, model: (model, work.scratch / "saved.fkjax"),
    "load": lambda work, _: (work.model_file("default"),),
}


def function(work: Workload, name: str) -> Job:
    """One of `ARGUMENTS`."""
    model = fkjax.load(work.model_file("default"))
    run = functools.partial(getattr(fkjax, name), *ARGUMENTS[name](work, model))
    return Job(run, f"{name}, {len(model.classes):,} people")


def fit(work: Workload, recipe: str) -> Job:
    """One of `recipes.NAMED`, calibration included."""
    gallery = work.part("gallery")
    images, settings = for_recipe(gallery.images, recipe), fkjax.recipes.NAMED[recipe]()
    run = functools.partial(fkjax.fit, images, gallery.labels, recipe=settings)
    return Job(run, f"{recipe} fit, {len(images):,} images")


def predict(work: Workload, recipe: str) -> Job:
    """From a saved model. Answers its error."""
    probes = work.part("probes")
    images, model = for_recipe(probes.images, recipe), fkjax.load(work.model_file(recipe))
    run = functools.partial(fkjax.predict, model, images)
    text = f"{recipe} predict, {len(images):,} images, {len(model.classes):,} people"
    return Job(run, text, probes.error, (len(images), "images"))


def fit_made_up(work: Workload, people: int, each: int, unit: str) -> Job:
    """The default recipe on a gallery of any size, whose amount is in "people" or in "images"."""
    people = work.people(people)
    images, labels = made_up.people(people, each)
    text = f"default fit, {len(images):,} images of {people:,} made-up people"
    amount = people if unit == "people" else len(images)
    return Job(functools.partial(fkjax.fit, images, labels), text, amount=(amount, unit))


def stream(work: Workload, count: int) -> Job:
    """One call of `predict` on the probes, over and over. They are never all in memory."""
    probes, count = work.part("probes").images, work.scaled(count)
    model = fkjax.load(work.model_file("default"))
    return Job(
        lambda: fkjax.predict(model, itertools.islice(itertools.cycle(probes), count)),
        f"default predict, {count:,} streamed images",
        amount=(count, "probes"),
    )
