"""Error against the size and number of windows (Figures 4.8 to 4.10), three searches side by
side, and the resolution bias (Figure 4.3).

The projection criterion costs a GDA for each candidate at each step, so by default a search tries
a grid of windows. --flagfile=window_sizes_full.cfg tries them all."""

import functools
import sys
from collections.abc import Iterator, Mapping

import jax
import numpy as np
from absl import flags
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from experiments import runner
from experiments.runner import Report, Study
from experiments.study_parts import resolution_bias, window_grid
from experiments.study_parts.window_grid import Setting
from experiments.support import list_flags
from experiments.support.results import Results, Row
from experiments.support.trial import Source, Trial
from fkjax import plots, recipes
from fkjax.io.pixels import DEFAULT_SIZE
from fkjax.kernels.face_kernel import window_kernel
from fkjax.recognition import batches
from fkjax.recognition.face_kernel import FaceKernel
from fkjax.recognition.features import compute_map
from fkjax.recognition.maps import Intensity
from fkjax.recognition.recipe import BatchedTerms, Evidence
from fkjax.selection.criteria import Criterion

_MODSFFS, _WHOLE = "ModSFFS", "whole face"
_SEARCHES = {_MODSFFS: "floating", "forward": "forward", "best individual": "individual"}
_SHOWN = 8  # The number of windows in Figure 4.10.


def define(values: flags.FlagValues) -> None:
    """Defines the study's own flags."""
    window_grid.define_grid(values, "1-3", "4x5,6x8,8x10,12x16")
    window_grid.define_grid(values, "2", "6x8", prefix="search_")
    list_flags.define_numbers(values, "features", "1-14", "Numbers of windows.", low=1, high=32)
    criteria = list(window_grid.CRITERIA)
    flags.DEFINE_enum("criterion", "projection", criteria, "What a search maximises.", values)
    window_grid.define_candidates(values, 80, "a search")
    window_grid.define_sample(values)
    window_grid.define_bandwidth(values)
    window_grid.refuse_embeddings(values)
    text = "People in a batch, which has its own windows and subspace. Default: no batches."
    flags.DEFINE_integer("batch_size", None, text, 2, None, values)
    values.set_default("repeats", 1)


def _searches(values: flags.FlagValues) -> list[tuple[str, Setting]]:
    sizes = [(_MODSFFS, setting) for setting in window_grid.grid(values)]
    compared = [(name, s) for s in window_grid.grid(values, "search_") for name in _SEARCHES]
    return list(dict.fromkeys(sizes + compared))


def _shown(values: flags.FlagValues) -> int:
    return min(values.features, key=lambda count: abs(count - _SHOWN))


def check(source: Source, values: flags.FlagValues) -> None:
    """Refuses searches that would run out of windows."""
    for _, setting in _searches(values):
        setting.check(max(values.features), values.candidates)


@functools.partial(jax.jit, static_argnames=("criterion", "classes"))
def _score(criterion: Criterion, kernel: jax.Array, labels: jax.Array, classes: int) -> jax.Array:
    return criterion.score(criterion.summarise(kernel, labels, classes), labels, classes)


def merit(recipe: FaceKernel, terms: BatchedTerms, maps: np.ndarray, labels: np.ndarray) -> float:
    """Returns the criterion that a one-part recipe's search reached, averaged over its batches."""
    (part,), scores = recipe.parts, []
    split = batches.split(labels, terms.batches, len(terms.weights), recipe.sample)
    for batch, (images, own) in enumerate(zip(split.images, split.labels, strict=True)):
        cells = jax.device_put(maps[images])
        kernel = functools.partial(window_kernel, cells, cells, window=part.window)
        total = sum(map(np.asarray, map(kernel, terms.corners[batch], terms.gammas[batch])))
        scores.append(_score(recipe.criterion, total, own, split.classes))
    return float(np.mean(scores))


def measure(trial: Trial, values: flags.FlagValues) -> Iterator[Row]:
    """Yields the error of each search's subsets, of the whole faces, and the resolution bias."""
    faces, labels = trial.gallery(DEFAULT_SIZE)
    fields = {name: getattr(values, name) for name in ("batch_size", "sample", "bandwidth")}
    shown = _shown(values)

    def single(setting: Setting, count: int = shown, name: str = _MODSFFS) -> FaceKernel:
        rules = {"criterion": window_grid.CRITERIA[values.criterion], "search": _SEARCHES[name]}
        return setting.recipe(count, max(values.features), values.candidates, **rules, **fields)

    keys = [(*search, count) for search in _searches(values) for count in sorted(values.features)]
    searched = [single(setting, count, name) for name, setting, count in keys]
    maps = {level: compute_map(Intensity(level), faces) for level in window_grid.LEVELS}
    swept = trial.sweep(searched)
    for (name, setting, count), recipe, (terms, scores) in zip(keys, searched, swept, strict=True):
        row = {"method": name, **setting.columns, "stride": recipe.parts[0].stride}
        row |= {"windows": count, "error_percent": trial.error_percent(scores)}
        if setting in window_grid.grid(values, "search_"):
            row["criterion"] = merit(recipe, terms, maps[setting.level], labels)
        if count == shown:
            trial.kept[f"{name} {setting.title}"] = recipe.windows(terms).boxes
        yield row
    levels = sorted({setting.level for _, setting in _searches(values)})
    wholes = [recipes.whole_face([level], **fields) for level in levels]
    for level, (_, scores) in zip(levels, trial.sweep(wholes), strict=True):
        image = window_grid.text(window_grid.image_size(level))
        yield {"method": _WHOLE, "image": image, "error_percent": trial.error_percent(scores)}
    trial.kept["face"] = window_grid.mean_face(faces.images)
    yield from resolution_bias.measure(trial, single)


def _finish(panel: Axes, results: Results, image: str, title: str) -> None:
    whole = results.where(method=_WHOLE, image=image)
    whole.level(panel, "error_percent", _WHOLE, color="black")
    panel.set(title=title, ylim=(0, None))
    panel.locator_params(axis="x", integer=True, min_n_ticks=1)
    panel.legend(frameon=False, fontsize="small")


def _errors(results: Results, sized: Results, count: int) -> Figure:
    """Figure 4.9, a panel for each level, and Figure 4.10 in the last one."""
    figure, axes = plots.panels(1, len(sized.values("image")) + 1, size=(3.2, 3.2))
    for panel, image in zip(axes.flat, sized.values("image"), strict=False):
        for size, own in sized.where(image=image).groups("window"):
            own.curve(panel, "windows", "error_percent", size["window"])
        _finish(panel, results, image, image)
        own = sized.where(image=image, windows=count)
        own.curve(axes[0, -1], "share_of_area", "error_percent", image)
    axes[0, -1].set_title(f"{count} windows")
    axes[0, -1].legend(frameon=False, fontsize="small")
    top = max(panel.get_ylim()[1] for panel in axes.flat)
    for panel in axes.flat:
        panel.set_ylim(0, top)
    return figure


def _draw(
    panel: Axes, kept: Mapping[str, np.ndarray], name: str, setting: Setting, title: str
) -> None:
    boxes = kept[f"{name} {setting.title}"]
    windows = Evidence((name,) * len(boxes), boxes, np.zeros(len(boxes)))
    plots.draw_windows(panel, kept["face"], windows, legend=False)
    panel.set_title(title, fontsize="small")


def _compared(results: Results, settings: list[Setting]) -> Figure:
    """Each search's error, the criterion that it reached, and its windows."""
    figure, axes = plots.panels(len(settings), 2 + len(_SEARCHES), size=(2.5, 3.0))
    for (errors, merits, *faces), setting in zip(axes, settings, strict=True):
        for face, name in zip(faces, _SEARCHES, strict=True):
            own = results.where(method=name, **setting.columns)
            own.curve(errors, "windows", "error_percent", name)
            own.curve(merits, "windows", "criterion")
            _draw(face, results.kept[0], name, setting, name)
        merits.locator_params(axis="x", integer=True, min_n_ticks=1)
        _finish(errors, results, setting.columns["image"], setting.title)
    return figure


def report(results: Results, values: flags.FlagValues) -> Report:
    """Returns the figures, and the errors at eight windows or the nearest number measured."""
    count, settings = _shown(values), window_grid.grid(values)
    sized = [row for s in settings for row in results.where(method=_MODSFFS, **s.columns).rows]
    windows, axes = plots.panels(len(values.levels), len(values.sizes), size=(1.8, 2.3))
    for panel, setting in zip(axes.flat, settings, strict=True):
        _draw(panel, results.kept[0], _MODSFFS, setting, setting.title)
    figures = {
        "errors": _errors(results, Results(sized, []), count),
        "windows": windows,
        "searches": _compared(results, window_grid.grid(values, "search_")),
        "resolution_bias": resolution_bias.draw(results.kept[0]),
    }
    shown = [r for r in results.rows if r.get("method") and r.get("windows") in (count, None)]
    table = Results(shown, []).summary(["method", "image", "window", "windows"], "error_percent")
    return Report(figures, table, ["The pictures show the first repeat and batch."])


STUDY = Study("window_sizes", __doc__, define, measure, report, check)

if __name__ == "__main__":
    sys.exit(runner.run(STUDY, sys.argv[1:]))
