"""Claimed identities and open sets, as probes fall to web-camera quality.

A quarter of the people are strangers: no model sees them, and all their images are impostors.
Each model is calibrated on its own training images, as `fit` does, so the study also shows how
often `identify` and `verify` really accept.

With --galleries=N it draws N galleries of each of many shapes instead, small, lopsided and
mislabelled, and counts whom `identify` names.
"""

import sys
from collections.abc import Iterator

import numpy as np
from absl import flags
from matplotlib.figure import Figure

from experiments import runner
from experiments.runner import Report, Study
from experiments.study_parts import gallery_shapes, spoiling
from experiments.support import list_flags
from experiments.support.results import Results, Row
from experiments.support.trial import Source, Trial
from fkjax import metrics, plots, recipes
from fkjax.images import degrade
from fkjax.models.fitting import fit
from fkjax.models.matching import Matches, match


def _webcam(images: np.ndarray, seed: int) -> np.ndarray:
    soft = degrade.shrink(degrade.blur(images, sigma=1), factor=2)
    return degrade.jpeg(degrade.noise(soft, sigma=8, seed=seed), quality=30)


CONDITIONS: dict[str, spoiling.Change] = {
    "clean": lambda images, seed: images,
    "shrink2": lambda images, seed: degrade.shrink(images, factor=2),
    "shrink4": lambda images, seed: degrade.shrink(images, factor=4),
    "blur1": lambda images, seed: degrade.blur(images, sigma=1),
    "blur3": lambda images, seed: degrade.blur(images, sigma=3),
    "noise10": lambda images, seed: degrade.noise(images, sigma=10, seed=seed),
    "noise25": lambda images, seed: degrade.noise(images, sigma=25, seed=seed),
    "jpeg30": lambda images, seed: degrade.jpeg(images, quality=30),
    "jpeg10": lambda images, seed: degrade.jpeg(images, quality=10),
    "webcam": _webcam,
}
_RECIPES = "default,gda,neighbourhood_pca,neighbourhood_kpca_phase"
_FARS = np.logspace(-3, 0, 61)  # Where the curves are read, so that repeats can be averaged.
_RANKS = 20
_CURVES = {
    "det": ("impostors accepted (%)", "true claims refused (%)"),
    "cmc": ("rank", "right within that rank (%)"),
    "open_set": ("strangers accepted (%)", "known accepted and right (%)"),
}
_SHOWN = {
    "error": "error_percent",
    "eer": "eer_percent",
    "tar@1": "tar_at_1_percent",
    "tar@0.1": "tar_at_0.1_percent",
    "strangers": "identify_strangers_percent",
    "known": "identify_known_percent",
    "far": "verify_far_percent",
    "tar": "verify_tar_percent",
}
_NOTES = (
    "In percent. error: rank 1. eer, tar@FAR: at the best threshold for these very probes.",
    "At the model's own thresholds: strangers, the strangers' images that identify accepts; known,",
    "the others' that it accepts and gets right; far, tar: the claims that verify accepts.",
)


def define(values: flags.FlagValues) -> None:
    """Defines the study's flags."""
    spoiling.define(values)
    list_flags.define_names(values, "recipes", _RECIPES, "What to fit.", choices=[*recipes.NAMED])
    list_flags.define_names(values, "conditions", "all", "The probes.", choices=[*CONDITIONS])
    flags.DEFINE_float("false_accept_rate", 0.01, "What models calibrate to.", flag_values=values)
    text = "it must lie between 0 and 1."
    flags.register_validator("false_accept_rate", lambda rate: 0 < rate < 1, text, values)
    gallery_shapes.define(values)


def check(source: Source, values: flags.FlagValues) -> None:
    """Refuses settings under which nothing can be measured."""
    if values.galleries:
        gallery_shapes.check(source, values)
    else:
        gallery_shapes.refuse_flags(values)
        _open_split(source.trial(0, values.seed, values.train_per_class))


def _open_split(trial: Trial) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the known people's training and test images, and all the images of strangers."""
    labels, people = trial.source.data.labels, len(trial.classes)
    if people < 4:
        raise ValueError(f"A quarter of the people are strangers, so --data needs 4, not {people}.")
    known = np.random.default_rng(trial.seed).permutation(trial.classes)[people // 4 :]
    train, test = (rows[np.isin(labels[rows], known)] for rows in (trial.train, trial.test))
    if not len(test):
        raise ValueError("Only the strangers have test images. Lower --train_per_class.")
    return train, test, np.flatnonzero(~np.isin(labels, known))


def measure(trial: Trial, values: flags.FlagValues) -> Iterator[Row]:
    """Yields each recipe's rates under each condition, and keeps its curves."""
    if values.galleries:
        yield from gallery_shapes.measure(trial, values)
        return
    train, test, strangers = _open_split(trial)
    labels, images = trial.source.data.labels, spoiling.clean(trial)[train]
    probes = spoiling.spoil(trial, np.append(test, strangers), CONDITIONS, values.conditions)
    for name in values.recipes:
        recipe, rate = recipes.NAMED[name](), values.false_accept_rate
        model = fit(images, labels[train], recipe=recipe, false_accept_rate=rate)
        own = model.columns(labels[test], "labels")
        for condition, spoiled in probes.items():
            found = match(model, spoiled)
            for kind, curve in curves(found.scores, own).items():
                trial.kept[f"{kind} {name} {condition}"] = curve
            yield {"recipe": name, "condition": condition, **rates(found, own)}


def rates(found: Matches, own: np.ndarray) -> dict[str, float]:
    """Returns percentages, given the columns `own` of the first probes. The rest are strangers."""
    count = len(own)
    known, strangers = found.scores[:count], found.scores[count:]
    genuine, impostor = np.eye(known.shape[1], dtype=bool)[own], strangers.ravel()
    shares = {
        "error": metrics.error_rate(known.argmax(1), own),
        "eer": metrics.equal_error_rate(known[genuine], impostor),
        "tar_at_1": metrics.tar_at_far(known[genuine], impostor, far=0.01),
        "tar_at_0.1": metrics.tar_at_far(known[genuine], impostor, far=0.001),
        "open_set_at_1": metrics.open_set_rate(known, own, strangers, far=0.01),
        "identify_strangers": np.mean(found.named[count:] >= 0),
        "identify_known": np.mean(found.named[:count] == own),
        "verify_far": found.verified[count:].mean(),
        "verify_far_of_known": found.verified[:count][~genuine].mean(),
        "verify_tar": found.verified[:count][genuine].mean(),
    }
    return {f"{name}_percent": 100 * float(share) for name, share in shares.items()}


def curves(scores: np.ndarray, own: np.ndarray) -> dict[str, np.ndarray]:
    """Returns each curve as [2, points]: its x and y, in ranks or percent."""
    known, strangers = scores[: len(own)], scores[len(own) :]
    det = metrics.det_curve(metrics.split_scores(known, own)[0], strangers)
    open_set = metrics.open_set_curve(known, own, strangers)
    cmc = metrics.cmc(known, own)[:_RANKS]

    def read(far: np.ndarray, rate: np.ndarray) -> np.ndarray:
        return 100 * np.stack([_FARS, rate[np.searchsorted(-far, -_FARS)]])

    return {
        "det": read(det.far, det.frr),
        "cmc": np.stack([np.arange(len(cmc)) + 1, 100 * cmc]),
        "open_set": read(open_set.far, open_set.rate),
    }


def _draw(results: Results, values: flags.FlagValues, kind: str) -> Figure:
    count = len(values.conditions)
    figure, axes = plots.panels(-(-count // 5), min(count, 5), size=(2.4 + 1.6 / count, 2.7))
    for place in axes.flat[count:]:
        place.set_axis_off()
    for place, condition in zip(axes.flat, values.conditions, strict=False):
        for name in values.recipes:
            mean = np.mean([kept[f"{kind} {name} {condition}"] for kept in results.kept], axis=0)
            place.plot(*mean, label=name)
        place.set(title=condition, xscale="log", ylim=(-2, 102))
        place.xaxis.set_major_formatter("{x:g}")
        place.grid(alpha=0.3)
        place.set(xlabel=_CURVES[kind][0])
    for place in axes[:, 0]:
        place.set(ylabel=_CURVES[kind][1])
    lines, names = axes[0, 0].get_legend_handles_labels()
    figure.legend(lines, names, loc="outside upper center", ncols=axes.shape[1], frameon=False)
    return figure


def report(results: Results, values: flags.FlagValues) -> Report:
    """Draws the mean curves under each condition, and an example of each."""
    if values.galleries:
        return gallery_shapes.report(results, values)
    figures = {kind: _draw(results, values, kind) for kind in _CURVES}
    figures["conditions"] = spoiling.draw_examples(results, values.conditions)
    table = [
        setting | {short: group.spread(column)[0] for short, column in _SHOWN.items()}
        for setting, group in results.groups("recipe", "condition")
    ]
    return Report(figures, table, _NOTES)


STUDY = Study("verification", __doc__, define, measure, report, check, lambda v: v.galleries > 0)

if __name__ == "__main__":
    sys.exit(runner.run(STUDY, sys.argv[1:]))
