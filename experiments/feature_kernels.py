"""Seven hand-placed windows with a GDA each, alone and voting (Tables 3.1 and 3.2), and maps of
the projection and kernel criteria over the face (Figures 3.5, 4.1, 4.2, 5.1 and A.1)."""

import functools
import sys
from collections.abc import Iterator

import numpy as np
from absl import flags
from matplotlib.figure import Figure

from experiments import runner
from experiments.runner import Report, Study
from experiments.study_parts import criterion_maps, window_grid
from experiments.support import list_flags
from experiments.support.results import Results, Row
from experiments.support.trial import Source, Trial
from fkjax import plots, recipes
from fkjax.io.pixels import DEFAULT_SIZE
from fkjax.kernels.regions import Size
from fkjax.modular.recipes import FEATURE_WINDOWS
from fkjax.recognition.recipe import Evidence, Recipe

_IMAGE, _WINDOW = window_grid.image_size(2), (16, 20)
# ORL's pictures take in the hair, so its features lie lower than in a crop aligned by the eyes.
_ORL_TOPS = {"eye": 12, "nose": 19, "mouth": 27}


def _feature(name: str) -> str:
    return next(feature for feature in _ORL_TOPS if feature in name)


def define(values: flags.FlagValues) -> None:
    """Defines the study's own flags."""
    for feature, top in {_feature(name): c[0] for name, c in FEATURE_WINDOWS.items()}.items():
        text = (
            f"The top row of the {feature} windows at 44x36; see placement.png. Default: "
            f"{_ORL_TOPS[feature]} on the built-in faces, and {top} with --data, for tight crops."
        )
        flags.DEFINE_integer(f"{feature}_top", None, text, 0, _IMAGE[0] - _WINDOW[0], values)
    criteria, text = list(window_grid.CRITERIA), "The criteria to map."
    list_flags.define_names(values, "criteria", "projection,kernel", text, choices=criteria)
    window_grid.define_grid(values, "1-3", "3x4,4x5,6x8,8x10,12x16")
    window_grid.define_candidates(values, 350, "a map of the projection or alignment criterion")
    window_grid.define_sample(values)
    window_grid.define_bandwidth(values)
    window_grid.refuse_embeddings(values)


def check(source: Source, values: flags.FlagValues) -> None:
    """Settles where the windows lie."""
    for name, (top, _) in FEATURE_WINDOWS.items():
        flag = values[f"{_feature(name)}_top"]
        if flag.value is None:
            flag.value = top if values.data else _ORL_TOPS[_feature(name)]


def _corners(values: flags.FlagValues) -> dict[str, Size]:
    return {
        name: (getattr(values, f"{_feature(name)}_top"), left)
        for name, (_, left) in FEATURE_WINDOWS.items()
    }


def _systems(corners: dict[str, Size], bandwidth: float) -> dict[str, Recipe]:
    voters = {name: [corner] for name, corner in corners.items()} | {
        "vote of all": list(corners.values()),
        "vote of the eyes": [corners[name] for name in corners if _feature(name) == "eye"],
    }
    vote = functools.partial(recipes.feature_kernels, bandwidth=bandwidth)
    systems = {name: vote(own, _WINDOW) for name, own in voters.items()}
    return {**systems, "whole face": vote([(0, 0)], _IMAGE)}


def measure(trial: Trial, values: flags.FlagValues) -> Iterator[Row]:
    """Yields the error of each window and vote, then the peak of each map."""
    systems = _systems(_corners(values), values.bandwidth)
    for name, (_, scores) in zip(systems, trial.sweep(list(systems.values())), strict=True):
        yield {"feature": name, "error_percent": trial.error_percent(scores)}
    trial.kept["face"] = window_grid.mean_face(trial.gallery(DEFAULT_SIZE).faces.images)
    yield from criterion_maps.measure(trial, values)


def _placement(face: np.ndarray, corners: dict[str, Size]) -> Figure:
    """Figure 3.6, with a face for each row of windows."""
    figure, axes = plots.panels(1, len(_ORL_TOPS), size=(2.0, 2.8))
    for panel, feature in zip(axes.flat, _ORL_TOPS, strict=True):
        names = tuple(name for name in corners if _feature(name) == feature)
        boxes = np.array([(*corners[name], *_WINDOW) for name in names]) / (_IMAGE * 2)
        plots.draw_windows(panel, face, Evidence(names, boxes, np.zeros(len(names))))
    return figure


def report(results: Results, values: flags.FlagValues) -> Report:
    """Returns the errors, the windows on the mean face, and the maps."""
    errors = Results([row for row in results.rows if row.get("feature")], [])
    bars, axes = plots.panels(size=(5.0, 3.4))
    errors.bars(axes[0, 0], "feature", "error_percent")
    figures = {"errors": bars, "placement": _placement(results.kept[0]["face"], _corners(values))}
    note = "Check placement.png: --eye_top, --nose_top and --mouth_top move the windows."
    table = errors.summary(["feature"], "error_percent")
    return Report(figures | criterion_maps.draw(results, values), table, [note])


STUDY = Study("feature_kernels", __doc__, define, measure, report, check)

if __name__ == "__main__":
    sys.exit(runner.run(STUDY, sys.argv[1:]))
