"""The command evaluate: error rates of a recipe on splits of a set, or of a saved model."""

import sys
from collections.abc import Iterator

import numpy as np
from absl import flags

from fkjax import data_flags, metrics
from fkjax.cli import inputs, training
from fkjax.cli.console import count, row, say
from fkjax.io.dataset import Dataset
from fkjax.io.notes import some
from fkjax.io.splits import split
from fkjax.models import doubts
from fkjax.models.matching import Matches, match
from fkjax.models.model import Model

Measures = dict[str, float | None]

_FITTING = (
    *("train_per_class", "strangers", "repeats", "seed", "recipe"),
    *("background", "background_pattern", "gallery_teaches"),
)


def evaluate(options: flags.FlagValues, path: str) -> None:
    """Prints a row of measures for each split, and their mean if there are several."""
    results: list[Measures] = []
    for name, measures in (_of_model if options.model else _of_recipe)(options, path):
        if not results:
            row("split", *measures)
        results.append(measures)
        row(name, *measures.values())
        sys.stdout.flush()
    if len(results) > 1:
        columns = ([value for r in results if (value := r[key]) is not None] for key in results[0])
        row("mean", *(float(np.mean(column)) if column else None for column in columns))


def _tell_left_out(data: Dataset) -> None:
    if data.left_out:
        total = len(data.labels) + len(data.left_out)
        say(f"The rates do not count the {len(data.left_out):,} of {total:,} images left out")


def _of_model(options: flags.FlagValues, path: str) -> Iterator[tuple[object, Measures]]:
    for name in _FITTING:
        if options[name].present:
            raise ValueError(f"--{name} is for fitting, so it does not go with --model.")
    model = inputs.model(options)
    data = data_flags.load(options, path, inputs.intake(options, model))
    _tell_left_out(data)
    file = inputs.embedding_file(options, model)
    vectors = file.of_all(data.paths, list(data.images)) if file else None
    held = inputs.first_copies(model, data.images, vectors) < len(model.gallery.labels)
    test = np.flatnonzero(~held if data.train is None else ~held & ~data.train)
    if not len(test):
        raise ValueError(f"{path} has only training images. Give other photos, or omit --model.")
    if len(test) < len(held):
        say(f"Left out {count(len(held) - len(test), 'training image')}")
    rate = options.false_accept_rate if options["false_accept_rate"].present else None
    yield "model", _test(model, data, vectors, test, rate)


def _of_recipe(options: flags.FlagValues, path: str) -> Iterator[tuple[object, Measures]]:
    training.recipe(options)
    given = training.apart(training.load(options, path))
    data, vectors, _ = given
    _tell_left_out(data)
    repeats = options.repeats if data.train is None or options.strangers else 1
    told: set[str] = set()
    for seed in range(options.seed, options.seed + repeats):
        train, test = _open_split(options, data, seed)
        if seed == options.seed and len(untested := np.setdiff1d(data.labels, data.labels[test])):
            say(f"No image is left to test {some(untested.tolist())} on")
        say(f"Split {seed}: fitting to {len(train):,} images, testing on {len(test):,}")
        model = training.fit(options, given, train)
        for line in doubts.messages(model, [data.paths[at] for at in train]):
            if line not in told:
                told.add(line)
                say(line)
        yield seed, _test(model, data, vectors, test)


def _test(
    model: Model,
    data: Dataset,
    vectors: np.ndarray | None,
    rows: np.ndarray,
    rate: float | None = None,
) -> Measures:
    names = inputs.Names(model)
    vectors = None if vectors is None else vectors[rows]
    found = match(
        model, data.images[rows], embeddings=vectors, false_accept_rate=rate, detect=False
    )
    return measure(found, np.array([names.find(label) for label in data.labels[rows].tolist()]))


def _open_split(
    options: flags.FlagValues, data: Dataset, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Splits the images, then moves all those of a share of the people to the test side."""
    strangers = options.strangers
    train, test = split(data, train_per_class=options.train_per_class, seed=seed, allow_fewer=True)
    people = np.random.default_rng(seed).permutation(np.unique(data.labels[train]))
    outside = people[: max(1, round(strangers * len(people))) if strangers else 0]
    if len(people) - len(outside) < (2 if options.background is None else 1):
        raise ValueError(
            f"{count(len(people), 'person', 'people')} and --strangers={strangers:g} leave fewer "
            "than a model needs: two, or one with --background."
        )
    moved = np.isin(data.labels[train], outside)
    return train[~moved], np.concatenate([test, train[moved]])


def measure(found: Matches, columns: np.ndarray) -> Measures:
    """Returns counts and rates, given each probe's column (-1 for a stranger).

    A rate is None where there is no probe to measure it on.
    """
    known = columns >= 0
    own = columns[:, None] == np.arange(found.scores.shape[1])
    accepted, right = found.named >= 0, found.scores.argmax(axis=1) == columns
    return {
        "people": found.scores.shape[1],
        "known_images": int(known.sum()),
        "stranger_images": int((~known).sum()),
        "error": _rate(~right[known]),
        "accepted_right": _rate((accepted & right)[known]),
        "accepted_wrong": _rate((accepted & ~right)[known]),
        "strangers_accepted": _rate(accepted[~known]),
        "true_claims_accepted": _rate(found.verified[own]),
        "false_claims_accepted": _rate(found.verified[~own]),
        "equal_error_rate": (
            metrics.equal_error_rate(found.scores[own], found.scores[~own])
            if own.any() and not own.all()
            else None
        ),
    }


def _rate(events: np.ndarray) -> float | None:
    return float(events.mean()) if events.size else None
