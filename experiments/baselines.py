"""The default recipe beside the classical subspaces and other people's tools, on the same splits.

Also draws eigenfaces and two-dimensional projections (Figures 3.2 to 3.4). OpenCV's and
scikit-learn's rows need fkjax[baselines].
"""

import sys
import time
from collections.abc import Iterator

import numpy as np
from absl import flags

from experiments import runner
from experiments.runner import Report, Study
from experiments.study_parts import other_sets, subspace_pictures, timing, tuning
from experiments.study_parts.outside_tools import TOOLS, Tool
from experiments.support import common_flags, list_flags
from experiments.support.results import Results, Row
from experiments.support.trial import Source, Trial
from fkjax import metrics, recipes
from fkjax.io.pixels import DEFAULT_SIZE
from fkjax.models.fitting import fit
from fkjax.models.matching import scores
from fkjax.subspaces.neighbours import class_distances, pairwise_distances

OURS = {
    "default": "Default",
    "pca": "PCA",
    "lda": "LDA",
    "ica1": "ICA I",
    "ica2": "ICA II",
    "kpca": "KPCA",
    "gda": "GDA",
    "ckfd": "CKFD",
}
_INSTALL = "Run: pip install 'fkjax[baselines]' (cv2.face is in OpenCV's contrib build only)."


def define(values: flags.FlagValues) -> None:
    """Defines the study's flags."""
    list_flags.define_names(values, "methods", "all", "What to measure.", choices=[*OURS, *TOOLS])
    flags.DEFINE_bool(
        "tune", True, "Also give each baseline its best setting on training folds.", values
    )
    text = "A set of other people, who teach the default recipe in one more row."
    common_flags.define_input(values, "background", text)
    text = "Whether the training images teach beside --background. If not, they are only a gallery."
    flags.DEFINE_bool("gallery_teaches", True, text, values)


def check(source: Source, values: flags.FlagValues) -> None:
    """Drops the tools that are not installed, so that flags.cfg lists what was really run."""
    usable = tuple(m for m in values.methods if m in OURS or TOOLS[m].installed())
    if not usable:
        raise ValueError(f"None of --methods is installed. {_INSTALL}")
    if values.train_per_class < min(TOOLS[m].least if m in TOOLS else 1 for m in usable):
        raise ValueError("--methods=fisherfaces needs a --train_per_class of at least 2.")
    values["methods"].value = usable
    if not values.background and not values.gallery_teaches:
        raise ValueError("--nogallery_teaches needs a --background to learn from.")
    if values.background:
        if "default" not in usable:
            raise ValueError("Only the default recipe uses --background. Add it to --methods.")
        background = other_sets.load(source, values, "background", values.background)
        source.attach("background", background, *background)


def measure(trial: Trial, values: flags.FlagValues) -> Iterator[Row]:
    """Yields each method's error, and its seconds for fitting and predicting."""
    for method in values.methods:
        if method in TOOLS:
            yield from _outside(trial, TOOLS[method], tune=values.tune)
        else:
            yield from _ours(trial, method, tune=values.tune)
        if method == "default" and values.background:
            yield _with_background(trial, gallery_teaches=values.gallery_teaches)
    if trial.source.arrays:
        vectors, start = trial.source.arrays["embeddings"], time.perf_counter()
        distances = pairwise_distances(vectors[trial.test], vectors[trial.train])
        nearest = class_distances(distances, trial.columns(trial.train), classes=len(trial.classes))
        error = trial.error_percent(-np.asarray(nearest))
        yield {"method": "Embeddings alone", "error_percent": error, **timing.since(start)}
    if trial.repeat == 0:
        trial.kept.update(subspace_pictures.compute(trial))


def _ours(trial: Trial, method: str, *, tune: bool) -> Iterator[Row]:
    name, recipe = OURS[method], getattr(recipes, method)()
    yield {"method": name, **timing.timed_error(trial, recipe)}
    if method == "default":
        if trial.source.arrays:
            both = trial.with_embeddings(recipe)
            yield {"method": f"{name} with embeddings", **timing.timed_error(trial, both)}
    elif tune and (best := tuning.tune_classical(recipe, trial.gallery(recipe.size))):
        setting, tuned = best
        row = timing.timed_error(trial, tuned)
        yield {"method": f"{name}, tuned", **row, "setting": tuning.describe(setting)}


def _with_background(trial: Trial, *, gallery_teaches: bool) -> Row:
    data, start = other_sets.of_source(trial.source), time.perf_counter()
    model = fit(
        *data.take(trial.train),
        background=trial.source.attached["background"],
        gallery_teaches=gallery_teaches,
        false_accept_rate=None,
        detect=False,
    )
    error = trial.error_percent(scores(model, data.images[trial.test], detect=False))
    name = "Default with background" if gallery_teaches else "Default, background alone"
    return {"method": name, "error_percent": error, **timing.since(start)}


def _outside(trial: Trial, tool: Tool, *, tune: bool) -> Iterator[Row]:
    gallery = trial.gallery(DEFAULT_SIZE)
    if np.bincount(gallery.labels).max() < tool.least:
        return
    images, probes = (
        np.rint(faces.images.mean(3)).astype(np.uint8)
        for faces in (gallery.faces, trial.probes(DEFAULT_SIZE))
    )
    settings = {tool.name: tool.settings()[0]}
    if tune and (best := tool.tune(images, gallery.labels)):
        settings[f"{tool.name}, tuned"] = best
    found: dict[str, Row] = {}
    for name, setting in settings.items():
        text = tuning.describe(setting)
        if text not in found:
            start = time.perf_counter()
            predicted = tool.predict(images, gallery.labels, probes, **setting)
            error = 100 * metrics.error_rate(predicted, trial.columns(trial.test))
            found[text] = {"error_percent": error, **timing.since(start), "setting": text}
        yield {"method": name, **found[text]}


def report(results: Results, values: flags.FlagValues) -> Report:
    """Draws the errors, the eigenfaces and the projections, and says what was left out."""
    figure, table = timing.compare(results, "method")
    notes = [timing.NOTE]
    if absent := [tool.name for tool in TOOLS.values() if not tool.installed()]:
        notes.append(f"Left out, as not installed: {', '.join(absent)}. {_INSTALL}")
    notes += [
        f"Left out {tool.name}: it needs {tool.least} training images of a person."
        for method, tool in TOOLS.items()
        if method in values.methods and tool.name not in results.values("method")
    ]
    return Report({"errors": figure, **subspace_pictures.draw(results.kept[0])}, table, notes)


STUDY = Study("baselines", __doc__, define, measure, report, check)

if __name__ == "__main__":
    sys.exit(runner.run(STUDY, sys.argv[1:]))
