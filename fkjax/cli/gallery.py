"""The commands that make, change and describe a model: fit, enroll, remove and info."""

import numpy as np
from absl import flags

from fkjax import data_flags
from fkjax.cli import inputs, training
from fkjax.cli.console import count, row, say
from fkjax.io.notes import some
from fkjax.models import doubts, fitting, model_file
from fkjax.models.model import Model


def fit(options: flags.FlagValues, path: str) -> None:
    """Learns a model and saves it."""
    training.recipe(options)
    model_file.check_target(options.model, overwrite=options.overwrite)
    given = training.load(options, path)
    labels = given.data.labels
    people = len(np.unique(labels))
    if people < 2 and given.background is None:
        raise ValueError(
            f"{path} shows one person, {labels[0]}. A model needs at least two, or other people "
            "to learn from with --background."
        )
    say(f"Fitting the {options.recipe} recipe to {_images_of(labels)}")
    model = training.fit(options, given)
    model_file.save(model, options.model, overwrite=options.overwrite)
    _describe(model, options.model)
    for line in doubts.messages(model, given.data.paths):
        say(line)


def enroll(options: flags.FlagValues, *sources: str) -> None:
    """Adds images to a saved model. Those that it already holds are not added again."""
    doubted: list[str] = []

    def change(model: Model) -> Model:
        inputs.check_embeddings(options, model)
        intake = inputs.intake(options, model)
        sets = [data_flags.load(options, source, intake) for source in sources]
        images = [image for data in sets for image in data.images]
        paths = [path for data in sets for path in data.paths]
        labels = inputs.Names(model).labels(name for data in sets for name in data.labels.tolist())
        file = inputs.embedding_file(options, model)
        vectors = file.of_all(paths, images) if file else None
        new = _not_yet_held(model, inputs.first_copies(model, images, vectors), labels, paths)
        if not new:
            return model
        people = list(dict.fromkeys(labels[at] for at in new))
        say(f"Enrolling {count(len(new), 'image')} of {some(people)}")
        with doubts.quietly():
            after = fitting.enroll(
                model,
                [images[at] for at in new],
                [labels[at] for at in new],
                embeddings=None if vectors is None else vectors[new],
                detect=False,  # They are aligned or cut already.
            )
        names = dict(enumerate((paths[at] for at in new), len(model.gallery.labels)))
        old = set(doubts.messages(model))
        doubted.extend(line for line in doubts.messages(after, names) if line not in old)
        return after

    _describe(model_file.update(options.model, change), options.model)
    for line in doubted:
        say(line)


def _not_yet_held(model: Model, copies: np.ndarray, labels: list, paths: list[str]) -> list[int]:
    owners = model.classes[model.gallery.labels].tolist()
    known = len(owners)
    owners += labels
    new, held = [], []
    for at, first in enumerate(copies):
        if first == known + at:
            new.append(at)
        elif owners[first] == labels[at]:
            held.append(paths[at])
        else:
            raise ValueError(
                f"{paths[at]} is given as {labels[at]!r}, but the same image is of "
                f"{owners[first]!r}. Leave it out, or remove that person first."
            )
    if held:
        say(f"Skipped {count(len(held), 'image')} that the model already has: {some(held)}")
    return new


def remove(options: flags.FlagValues, *people: str) -> None:
    """Takes people out of a saved model."""
    people += () if options.label is None else (options.label,)
    if not people:
        raise ValueError("Say whom to remove: fkjax remove --model=FILE NAME...")

    def change(model: Model) -> Model:
        names = inputs.Names(model)
        columns = sorted({names.column(person) for person in people})
        if len(model.classes) - len(columns) < (2 if model.background is None else 1):
            raise ValueError(
                "A model needs at least two people, or one if it was fitted with --background, "
                f"and this would leave fewer. Enroll someone first, or delete {options.model}."
            )
        say(f"Removing {some(people)}")
        return fitting.remove(model, model.classes[columns])

    _describe(model_file.update(options.model, change), options.model)


def info(options: flags.FlagValues) -> None:
    """Lists a saved model's people."""
    model: Model | model_file.Contents = model_file.contents(options.model)
    if isinstance(model, model_file.Contents) and model.released:
        model = model_file.load(options.model)  # Only that tells whether old thresholds stand.
    _describe(model, options.model)
    for line in doubts.messages(model):
        say(line)
    row("label", "images")
    for label, images in zip(
        model.classes.tolist(), np.bincount(model.gallery.labels), strict=True
    ):
        row(label, images)


def _images_of(labels: np.ndarray) -> str:
    return f"{count(len(labels), 'image')} of {count(len(np.unique(labels)), 'person', 'people')}"


def _describe(model: Model | model_file.Contents, path: str) -> None:
    aligned = {"none": "", "eyes": ", aligned by given eyes", "detect": ", aligned by detection"}
    say(
        f"{path} holds {_images_of(model.gallery.labels)} "
        f"({model.recipe.name} recipe{aligned[model.preprocessing.align]})"
    )
    if background := model.background:
        taught = "alone " * background.alone
        say(f"Its background, which {taught}taught it, is {_images_of(background.labels)}")
    if (limits := model.thresholds) and not limits.curve:
        say(
            "It cannot tell strangers apart: it has no metric, few people, and far more images of "
            "some than of others. Fit it again with the default recipe."
        )
    elif limits:
        pairs = "" if limits.compare is None else f"; compare needs {limits.compare:.3f}"
        say(
            f"For {100 * limits.false_accept_rate:g}% false accepts, identify needs a score of "
            f"about {limits.identify:.3f} and verify {limits.verify:.3f}{pairs}"
        )
