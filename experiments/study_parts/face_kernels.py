"""What the three studies of chapter 5 share: error against the number of windows.

Each lists its `Curve`s. They are measured beside the whole face and the default recipe.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from absl import flags
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from experiments.runner import Report, Study
from experiments.study_parts import window_grid
from experiments.support import list_flags
from experiments.support.results import Results, Row
from experiments.support.trial import Source, Trial
from fkjax import plots, recipes
from fkjax.recognition import batches
from fkjax.recognition.face_kernel import FaceKernel
from fkjax.recognition.recipe import Evidence

MOST_FEATURES = 14
_FEATURES_DRAWN = 8  # As in Figure 5.3.
_WHOLE, _UNBATCHED, _DEFAULT = "whole face", "whole face, no batches", "default"
_KEPT = "names", "boxes", "shares"  # Of `Evidence`. Windows alone have no heat.
_LINES = {
    _WHOLE: {"color": "black"},
    _UNBATCHED: {"color": "black", "linestyle": ":"},
    _DEFAULT: {"color": "C3", "linestyle": "--"},
}


class Curve(NamedTuple):
    """One face kernel, at every number of windows.

    Attributes:
        method: its name, such as MRFK-12. Curves of one name share a panel.
        levels: the pyramid levels that have windows, such as "12".
        config: the configuration of Table 5.1, or the user's own window.
        whole: the levels of the whole-face kernel that it is compared with.
        recipe: called with `features` and other fields of `FaceKernel`.
    """

    method: str
    levels: str
    config: int | str
    whole: str
    recipe: Callable[..., FaceKernel]


def numbers(levels: str) -> tuple[int, ...]:
    """Turns "12" into (1, 2)."""
    return tuple(map(int, levels))


def study(
    name: str,
    usage: str | None,
    define_own: Callable[[flags.FlagValues], None],
    curves: Callable[[flags.FlagValues], Sequence[Curve]],
) -> Study:
    """Returns the study of some curves, given their own flags."""

    def define(values: flags.FlagValues) -> None:
        define_own(values)
        _define(values)

    def check(source: Source, values: flags.FlagValues) -> None:
        _settings(curves(values), values, len(np.unique(source.data.labels)))

    def measure(trial: Trial, values: flags.FlagValues) -> Iterator[Row]:
        return _measure(trial, curves(values), values)

    return Study(name, usage, define, measure, lambda r, v: _report(r, curves(v), v), check)


def _define(values: flags.FlagValues) -> None:
    text = "Window sizes, as numbered in Table 5.1: 1 is the smallest."
    list_flags.define_numbers(values, "configs", "1-3", text, low=1, high=len(recipes.CONFIGS))
    text = "Numbers of windows at each level."
    list_flags.define_numbers(values, "features", "1-14", text, low=1, high=MOST_FEATURES)
    text = "People in a batch, which has its own windows and subspace. 0 means no batches."
    flags.DEFINE_integer("batch_size", 27, text, 0, None, values)
    text = "give at least 2 people, or 0 for no batches."
    flags.register_validator("batch_size", lambda people: people != 1, text, values)
    window_grid.define_bandwidth(values)
    text = "What the search maximises: eq. 5.1, eq. 3.32 or centred alignment."
    flags.DEFINE_enum("criterion", "kernel", list(window_grid.CRITERIA), text, values)
    flags.DEFINE_bool("improved", True, "Also measure fkjax's default recipe.", values)
    flags.register_multi_flags_validator(
        ["embeddings", "improved"],
        lambda given: given["improved"] or not given["embeddings"],
        "--embeddings go into the default recipe, which --noimproved leaves out.",
        values,
    )


def _settings(
    curves: Sequence[Curve], values: flags.FlagValues, people: int
) -> list[tuple[Row, FaceKernel]]:
    """Returns the thesis's recipes and the whole-face baselines, each with its row's columns."""
    fields: dict[str, Any] = {
        "batch_size": values.batch_size or None,
        "bandwidth": values.bandwidth,
        "criterion": window_grid.CRITERIA[values.criterion],
    }
    settings = [
        (
            {"method": c.method, "levels": c.levels, "config": c.config, "features": count},
            c.recipe(features=count, **fields),
        )
        for c in curves
        for count in sorted(values.features)
    ]
    baselines = {_WHOLE: fields}
    if batches.arbitrary(people, fields["batch_size"]).any():
        baselines[_UNBATCHED] = fields | {"batch_size": None}
    return settings + [
        ({"method": method, "levels": levels}, recipes.whole_face(numbers(levels), **own))
        for method, own in baselines.items()
        for levels in dict.fromkeys(curve.whole for curve in curves)
    ]


def _drawn(values: flags.FlagValues) -> int:
    return min(values.features, key=lambda count: abs(count - _FEATURES_DRAWN))


def _measure(trial: Trial, curves: Sequence[Curve], values: flags.FlagValues) -> Iterator[Row]:
    settings = _settings(curves, values, len(trial.classes))
    swept = trial.sweep([recipe for _, recipe in settings])
    for (row, recipe), (terms, scores) in zip(settings, swept, strict=True):
        if row.get("features") == _drawn(values):
            _keep_windows(trial, f"{row['method']} {row['config']}", recipe, terms)
        yield row | {"error_percent": trial.error_percent(scores)}
    if values.improved:
        ((terms, scores),) = trial.sweep([improved := trial.with_embeddings(recipes.default())])
        _keep_windows(trial, _DEFAULT, improved, terms)
        yield {"method": _DEFAULT, "error_percent": trial.error_percent(scores)}


def _keep_windows(trial: Trial, name: str, recipe: Any, terms: Any) -> None:
    if trial.repeat == 0:
        windows = recipe.windows(terms)
        if name == _DEFAULT:  # Under a metric, a window gives each of its cells weight x gamma.
            windows = windows._replace(shares=windows.shares * terms.gammas[0])
        for field in _KEPT:
            trial.kept[f"{name} {field}"] = getattr(windows, field)
        if "face" not in trial.kept:
            trial.kept["face"] = window_grid.mean_face(trial.gallery(recipe.size).faces.images)


def _report(results: Results, curves: Sequence[Curve], values: flags.FlagValues) -> Report:
    table = []
    for method in dict.fromkeys(curve.method for curve in curves):
        rows = results.where(method=method).summary(
            ["method", "config", "features"], "error_percent"
        )
        table.append(min(rows, key=lambda row: row["error_percent"]))
    for method in _LINES:
        for row in results.where(method=method).summary(["method", "levels"], "error_percent"):
            levels = row.pop("levels")
            table.append(row | {"method": f"{method} ({levels})" if levels else method})
    figures = {
        "errors": _errors(results, curves),
        "windows": _windows(results.kept[0], curves, _drawn(values), improved=values.improved),
    }
    note = "Each face kernel is shown at its best setting on the test images, which flatters it."
    return Report(figures, table, [note])


def _config_name(curve: Curve) -> str:
    return f"{'config' if isinstance(curve.config, int) else 'window'} {curve.config}"


def _errors(results: Results, curves: Sequence[Curve]) -> Figure:
    """Figures 5.2 and 5.4 to 5.6."""
    wholes = {curve.method: curve.whole for curve in curves}
    columns = min(len(wholes), 4)
    figure, axes = plots.panels(
        -(-len(wholes) // columns), columns, size=(max(3.4, 6 / columns), 3.8)
    )
    for panel in axes.flat[len(wholes) :]:
        panel.set_axis_off()
    for panel, (method, whole) in zip(axes.flat, wholes.items(), strict=False):
        for curve in (curve for curve in curves if curve.method == method):
            own = results.where(method=method, config=curve.config)
            own.curve(panel, "features", "error_percent", f"thesis, {_config_name(curve)}")
        for name, style in _LINES.items():
            own = results.where(method=name, levels=None if name == _DEFAULT else whole)
            if own.rows:
                own.level(panel, "error_percent", name, **style)
        panel.set(title=method, xlabel="windows at each level")
        panel.locator_params(axis="x", integer=True, min_n_ticks=1)
    top = max(panel.get_ylim()[1] for panel in axes.flat)
    for panel in axes.flat:
        panel.set_ylim(0, top)
    handles = axes[0, 0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside lower center", ncols=3, frameon=False, fontsize="small")
    return figure


def summed_weights(windows: Evidence, size: tuple[int, ...]) -> np.ndarray:
    """Returns each pixel's sum of the shares of the windows that cover it, or its mirror image."""
    total = np.zeros(size)
    for (top, left, height, width), share in zip(windows.boxes, windows.shares, strict=True):
        rows, columns = (
            slice(round(start * count), round((start + length) * count))
            for start, length, count in ((top, height, size[0]), (left, width, size[1]))
        )
        total[rows, columns] += share
    return np.maximum(total, total[:, ::-1])


def _draw_weights(panel: Axes, face: np.ndarray, windows: Evidence) -> None:
    """The default's windows overlap too much for outlines, and each stands for both halves."""
    total = summed_weights(windows, face.shape[:2])
    plots.draw_face(panel, face)
    extent = 0, face.shape[1], face.shape[0], 0
    shown = panel.imshow(total / (total.max() or 1), "inferno", vmin=0, alpha=0.55, extent=extent)
    bar = panel.inset_axes((0.1, -0.07, 0.8, 0.035))
    panel.figure.colorbar(shown, bar, orientation="horizontal", ticks=[0, 1])
    bar.set_xticks([0, 1], ["no weight", "most"], fontsize="x-small")


def _windows(
    kept: Mapping[str, np.ndarray], curves: Sequence[Curve], features: int, *, improved: bool
) -> Figure:
    """Figure 5.3: a row for each face kernel, and one for the default recipe's maps."""

    def evidence(name: str) -> Evidence:
        names, boxes, shares = (kept[f"{name} {field}"] for field in _KEPT)
        return Evidence(tuple(names.tolist()), boxes, shares)

    rows: dict[str, list[tuple[str, Evidence]]] = {}
    for curve in curves:
        title = f"{curve.method}, {_config_name(curve)}"
        own = evidence(f"{curve.method} {curve.config}")
        rows.setdefault(curve.method, []).append((title, own))
    if improved:
        every = evidence(_DEFAULT)
        names, partial = np.asarray(every.names), every.boxes[:, 2:].min(1) < 1
        for name in dict.fromkeys(names[partial]):
            mine = names == name
            own = Evidence(tuple(names[mine]), every.boxes[mine], every.shares[mine])
            rows.setdefault(_DEFAULT, []).append((f"{_DEFAULT}, {name}", own))
    figure, axes = plots.panels(len(rows), max(map(len, rows.values())), size=(2.1, 2.8))
    for panel in axes.flat:
        panel.set_axis_off()
    for panels, (method, row) in zip(axes, rows.items(), strict=True):
        for panel, (title, own) in zip(panels, row, strict=False):
            (_draw_weights if method == _DEFAULT else plots.draw_windows)(panel, kept["face"], own)
            panel.set_title(title, fontsize="small")
    figure.suptitle(f"First repeat; thesis: {features} a level", fontsize="small")
    return figure
