"""The mode of `verification` that draws many galleries of each shape: small, lopsided, mislabelled.

Each repeat draws one gallery of each shape. All draws of a shape have the same numbers of photos,
so they share their compiled programs.
"""

import math
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from absl import flags

from experiments.runner import Report
from experiments.study_parts import other_sets, people
from experiments.study_parts.other_sets import Labelled
from experiments.support import common_flags, list_flags
from experiments.support.quiet import quiet
from experiments.support.results import Results, Row
from experiments.support.trial import Source, Trial
from fkjax import plots, recipes
from fkjax.io.notes import some, tell
from fkjax.models.fitting import enroll, fit, remove
from fkjax.models.matching import identify
from fkjax.models.model import Model
from fkjax.recognition.batches import ranks

_PROBES = 4  # The most photos that test one known person. Each has at least one.
_TEACHING = 8  # The most photos of one background person.
_WRONG = 0.05
_FLAGS = "shapes", "strangers", "outsiders", "background", "background_people"

Slip = Callable[[np.ndarray, np.random.Generator], np.ndarray]  # From true labels to given ones.


class Shape(NamedTuple):
    """A kind of gallery. Its people are numbered from 0."""

    sizes: tuple[int, ...]  # Each person's photos, the most first.
    enrolled: int = 0  # So many of the last people come one by one, after the fit.
    removed: int = 0  # So many of the last people go after the fit, and are strangers again.
    slip: Slip | None = None


def wrong_labels(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Passes some photos round among their people, so everyone keeps their number of photos."""
    order = rng.permutation(len(labels))
    rows = order[ranks(labels[order]) == 0][: math.ceil(_WRONG * len(labels))]
    given = labels.copy()
    given[rows] = np.roll(labels[rows], 1)
    return given


def two_names(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Gives every other photo of the first person a new name."""
    return np.where((labels == 0) & (ranks(labels) % 2 == 1), labels.max() + 1, labels)


def _falling(count: int, most: int) -> Shape:
    """From `most` photos to one, as a power of the rank: real collections are like that."""
    return Shape(tuple(round(most ** (1 - math.log(rank + 1, count))) for rank in range(count)))


SHAPES = {
    **{f"equal_{count}": Shape((3,) * count) for count in (2, 3, 5, 8, 15, 30, 50)},
    **{f"single_{count}": Shape((1,) * count) for count in (5, 30)},
    "45_and_3": Shape((45, 3)),
    "33_and_singles": Shape((33, *[1] * 15)),
    **{f"unequal_{count}": _falling(count, 45) for count in (2, 5, 15, 50)},
    "mild_15": _falling(15, 6),
    "enrolled": Shape((3,) * 16, enrolled=14),
    "removed": Shape((3,) * 30, removed=15),
    "wrong_labels": Shape((3,) * 30, slip=wrong_labels),
    "two_names": Shape((6, *[3] * 19), slip=two_names),
}
_NOTES = (
    "In percent, over the galleries of each shape. strangers, worst: the mean and the largest",
    "share of strangers' images that identify names. known: other photos of the gallery's people",
    "that it names rightly. found, blamed: the wrong labels and the right ones in model.suspects.",
)
_SLIP_NOTES = (
    "After a slip, known is of the people whom it did not touch, and no_slip is theirs in the same",
    "gallery without it.",
)


def define(values: flags.FlagValues) -> None:
    """Defines the mode's flags."""
    text = "Draw so many galleries of each of --shapes, in place of spoiling the probes."
    flags.DEFINE_integer("galleries", 0, text, 0, 10_000, values)
    list_flags.define_names(values, "shapes", "all", "With --galleries.", choices=[*SHAPES])
    text = "With --galleries: the most images of strangers, and of each of --outsiders."
    flags.DEFINE_integer("strangers", 500, text, 1, None, values)
    text = "With --galleries: sets of objects or of other faces, none of which should be named."
    common_flags.define_input(values, "outsiders", text, several=True)
    common_flags.define_input(values, "background", "With --galleries: a set of people who teach.")
    text = "The most people of --background to use. Every gallery's fit learns from them."
    flags.DEFINE_integer("background_people", 200, text, 2, None, values)


def refuse_flags(values: flags.FlagValues) -> None:
    """Refuses this mode's flags in the other."""
    for name in _FLAGS:
        if values[name].value != values[name].default:
            raise ValueError(f"--{name} needs --galleries, such as --galleries=20.")


def _background(source: Source, values: flags.FlagValues) -> Labelled:
    """Returns some of --background: people outside --data, if it has two or more of those."""
    whole = other_sets.load(source, values, "background", values.background)
    outside = whole.take(~other_sets.also_in(whole, other_sets.of_source(source)))
    pool = outside if len(np.unique(outside.labels)) > 1 else whole
    everyone, rng = people.distinct_rows(*pool), np.random.default_rng(values.seed)
    # One photo of a person teaches nothing of how a person's photos differ.
    order = sorted(rng.permutation(len(everyone)), key=lambda person: len(everyone[person]) < 2)
    chosen = order[: values.background_people]
    return pool.take(np.concatenate([people.some_of(everyone[p], _TEACHING, rng) for p in chosen]))


def _spread(everyone: Sequence[np.ndarray], most: int, rng: np.random.Generator) -> np.ndarray:
    """Returns up to `most` images, one of each person in turn, so that no one face sets a rate."""
    own = [rng.permutation(everyone[person]) for person in rng.permutation(len(everyone))[:most]]
    turns = np.concatenate([np.arange(len(rows)) for rows in own])
    return np.concatenate(own)[np.argsort(turns, kind="stable")[:most]]


def _outsiders(source: Source, values: flags.FlagValues, known: Sequence[Labelled]) -> None:
    found: dict[str, np.ndarray] = {}
    for path in values.outsiders:
        own, name = other_sets.load(source, values, "outsiders", path), Path(path).stem
        for other in known:
            own = own.take(~other_sets.also_in(own, other))
        if not len(own.labels):
            raise ValueError(f"--outsiders: everyone in {path} is in --data or --background too.")
        if name in found:
            raise ValueError(f"--outsiders has two sets named {name}. Drop or rename one.")
        rng = np.random.default_rng(values.seed)
        found[name] = own.images[_spread(people.distinct_rows(*own), values.strangers, rng)]
    source.attach("outsiders", found, np.array([*found]), *found.values())


def _supplied(shape: Shape, everyone: Sequence[np.ndarray]) -> bool:
    """Whether each of its people can have a photo to spare, and one stranger is left."""
    counts = sorted(map(len, everyone), reverse=True)
    return len(counts) > len(shape.sizes) and all(map(int.__gt__, counts, shape.sizes))


def check(source: Source, values: flags.FlagValues) -> None:
    """Reads the other sets, and makes a repeat of each draw."""
    if values["repeats"].present and values.repeats != values.galleries:
        raise ValueError("Each of --galleries is a repeat. Drop --repeats.")
    if values.conditions != values["conditions"].default:
        raise ValueError("--galleries has clean probes only. Drop --conditions.")
    values["repeats"].value = values.galleries
    if not values["recipes"].present:
        values["recipes"].value = ("default",)
    known = [data := other_sets.of_source(source)]
    everyone = people.distinct_rows(*data)
    if values.background:
        known.append(background := _background(source, values))
        source.attach("background", background, *background)
        teaching = other_sets.also_in(data, background)
        everyone = [rows for rows in everyone if not teaching[rows[0]]]
    if values.outsiders:
        _outsiders(source, values, known)
    source.attached["people"] = everyone
    if skipped := [name for name in values.shapes if not _supplied(SHAPES[name], everyone)]:
        text = f"--data has too few people or photos for {some(skipped, len(SHAPES))}"
        if len(skipped) == len(values.shapes):
            remedy = "lower --background_people" if values.background else "other --shapes"
            raise ValueError(f"{text}. Give a larger set, or {remedy}.")
        tell([], f"{text}: skipped.")


class Draw(NamedTuple):
    """Images of --data, with the known people's numbers in their shape."""

    gallery: np.ndarray
    labels: np.ndarray
    probes: np.ndarray
    truth: np.ndarray
    strangers: np.ndarray


def draw(
    shape: Shape, everyone: Sequence[np.ndarray], strangers: int, rng: np.random.Generator
) -> Draw:
    """Draws a gallery from each person's images, with its probes and up to so many strangers."""
    spare, chosen = np.array([*map(len, everyone)]) - 1, []
    for size in shape.sizes:
        chosen.append(rng.choice(np.flatnonzero(spare >= size)))
        spare[chosen[-1]] = -1
    kept = set(chosen[: len(chosen) - shape.removed])
    own = [
        np.split(rng.permutation(everyone[person]), [size, size + _PROBES])
        for person, size in zip(chosen, shape.sizes, strict=True)
    ]
    probes = [rows[1] for rows in own[: len(kept)]]
    others = [rows for person, rows in enumerate(everyone) if person not in kept]
    return Draw(
        np.concatenate([rows[0] for rows in own]),
        np.repeat(np.arange(len(own)), shape.sizes),
        np.concatenate(probes),
        np.repeat(np.arange(len(probes)), [*map(len, probes)]),
        _spread(others, strangers, rng),
    )


@quiet()
def _model(shape: Shape, gallery: Labelled, options: dict) -> Model:
    count = len(shape.sizes)
    start = gallery.take(gallery.labels < count - shape.enrolled) if shape.enrolled else gallery
    model = fit(*start, detect=False, **options)
    for person in range(count - shape.enrolled, count):
        model = enroll(model, *gallery.take(gallery.labels == person), detect=False)
    return remove(model, np.arange(count - shape.removed, count)) if shape.removed else model


def _named(model: Model, images: np.ndarray) -> np.ndarray:
    """Returns the number that `identify` gives each image, or -1."""
    return np.array([-1 if n is None else n for n in identify(model, images, detect=False)])


def _rates(source: Source, shape: Shape, drawn: Draw, given: np.ndarray, options: dict) -> Row:
    images, wrong = other_sets.of_source(source).images, given != drawn.labels
    model = _model(shape, Labelled(images[drawn.gallery], given), options)
    untouched = ~np.isin(drawn.truth, [drawn.labels[wrong], given[wrong]])
    probes, truth = images[drawn.probes[untouched]], drawn.truth[untouched]
    shares = {
        "strangers": _named(model, images[drawn.strangers]) >= 0,
        "known": _named(model, probes) == truth,
    }
    for name, outsiders in source.attached.get("outsiders", {}).items():
        shares[f"outside_{name}"] = _named(model, outsiders) >= 0
    if shape.slip:
        clean = _model(shape, Labelled(images[drawn.gallery], drawn.labels), options)
        shares["no_slip"] = _named(clean, probes) == truth
    suspected = np.isin(np.arange(len(model.gallery.labels)), model.suspects)
    doubtful = wrong[: len(suspected)]  # Those who were removed came last.
    if shape.slip is two_names:  # Neither name is the right one, and they are doubted as a pair.
        doubtful, suspected = drawn.labels == 0, suspected | np.isin(given, model.doubts.twins)
    shares |= {"found": suspected[doubtful], "blamed": suspected[~doubtful]}
    percents = {f"{name}_percent": 100 * own.mean() for name, own in shares.items() if len(own)}
    return {"stranger_images": len(drawn.strangers), "known_images": len(probes), **percents}


def measure(trial: Trial, values: flags.FlagValues) -> Iterator[Row]:
    """Yields the rates of one gallery of each shape. No draw depends on the other shapes."""
    source, everyone = trial.source, trial.source.attached["people"]
    for name in values.shapes:
        if _supplied(shape := SHAPES[name], everyone):
            rng = np.random.default_rng([trial.seed, zlib.crc32(name.encode())])
            drawn = draw(shape, everyone, values.strangers, rng)
            given = shape.slip(drawn.labels, rng) if shape.slip else drawn.labels
            for recipe in values.recipes:
                options = {
                    "recipe": recipes.NAMED[recipe](),
                    "background": source.attached.get("background"),
                    "false_accept_rate": values.false_accept_rate,
                }
                row = _rates(source, shape, drawn, given, options)
                yield {"recipe": recipe, "shape": name, **row}


def report(results: Results, values: flags.FlagValues) -> Report:
    """Tabulates each shape's means and its worst gallery, and draws every gallery as a dot."""
    several = len(values.recipes) > 1
    outside = [c.removesuffix("_percent") for c in results.rows[0] if c.startswith("outside_")]
    groups, table = list(results.groups(*["recipe"] * several, "shape")), []
    figure, axes = plots.panels(1, 2, size=(4.0, 0.9 + 0.25 * len(groups)))
    for at, (setting, group) in enumerate(groups):
        row = setting | {"strangers": None, "worst": max(group.values("strangers_percent"))}
        for name in "strangers", *outside, "known", "no_slip", "found", "blamed":
            if group.values(f"{name}_percent"):
                row[name] = group.spread(f"{name}_percent")[0]
        table.append(row)
        for place, name in zip(axes[0], ("strangers", "known"), strict=True):
            each = [own[f"{name}_percent"] for own in group.rows]
            place.plot(each, [at] * len(each), "o", color="C0", alpha=0.35, markersize=4)
            place.plot(row[name], at, "|", color="black", markersize=11)
    for place, title in zip(axes[0], ("strangers named", "known named rightly"), strict=True):
        place.set(xlabel=f"{title} (%)", yticks=range(len(groups)), ylim=(len(groups) - 0.5, -0.5))
        place.grid(alpha=0.3)
    axes[0, 0].set_yticklabels([", ".join(setting.values()) for setting, _ in groups])
    axes[0, 0].axvline(100 * values.false_accept_rate, color="C3", linewidth=0.8, linestyle=":")
    axes[0, 1].set(yticklabels=[], xlim=(-3, 103))
    notes = [*_NOTES, *_SLIP_NOTES * any("no_slip" in row for row in table)]
    if outside:
        notes.append("outside: the mean share of that set's images that it names.")
    if skipped := [name for name in values.shapes if name not in results.values("shape")]:
        notes.append(f"Skipped, as --data has too few people or photos: {', '.join(skipped)}.")
    return Report({"galleries": figure}, table, notes)
