"""Error and time of four ways to share out the people (sections 5.1 and 6.1.1): no batches,
arbitrary batches, clustered batches, and one person against a sample of the rest."""

import functools
import sys
import time
from collections.abc import Callable, Iterator

import jax
import numpy as np
from absl import flags
from matplotlib.figure import Figure

from experiments import runner
from experiments.runner import Report, Study
from experiments.study_parts import window_grid
from experiments.study_parts.window_grid import CRITERIA, Setting
from experiments.support import list_flags
from experiments.support.results import Results, Row
from experiments.support.trial import Source, Trial
from fkjax import plots, recipes
from fkjax.models.learning import MAX_KERNEL_PEOPLE, MAX_TEACHERS
from fkjax.parallel import one_blas_thread
from fkjax.recognition import batches, features
from fkjax.recognition.face_kernel import FaceKernel
from fkjax.recognition.features import TrainingSet
from fkjax.recognition.maps import Intensity
from fkjax.recognition.personal import PersonalKernel
from fkjax.recognition.recipe import BatchedTerms, Fitted, Recipe, score_faces
from fkjax.tracing import on_device

_STEPS = ("select_seconds", "solve_seconds", "predict_seconds")
_TIMES = (*_STEPS, "seconds", "processor_seconds")
_KEYS = ("criterion", "strategy", "size", "batches")

Select = Callable[[TrainingSet], BatchedTerms]


def define(values: flags.FlagValues) -> None:
    """Defines the study's own flags."""
    text = "People in a batch. A size that makes a single batch is left out."
    list_flags.define_numbers(values, "batch_sizes", "4,10,20", text, low=2, high=MAX_KERNEL_PEOPLE)
    text = "Images in one person's two-class problem."
    list_flags.define_numbers(values, "samples", "27,81", text, low=2, high=MAX_TEACHERS)
    text = "What the searches maximise. Personal kernels use only the first."
    list_flags.define_names(values, "criteria", "kernel,projection", text, choices=list(CRITERIA))
    flags.DEFINE_integer("level", 2, "The pyramid level: 1 is 22x18, 3 is 88x72.", 1, 3, values)
    text = "The window's size at level 1. It doubles with each level."
    flags.DEFINE_enum("window", "12x16", window_grid.SIZES, text, values)
    flags.DEFINE_integer("features", 8, "Windows in each face kernel.", 1, None, values)
    window_grid.define_candidates(values, 120, "a search")
    window_grid.define_bandwidth(values)
    window_grid.refuse_embeddings(values)


def check(source: Source, values: flags.FlagValues) -> None:
    """Refuses a search that would run out of windows."""
    Setting(values.level, values.window).check(values.features, values.candidates)


def _shared_windows(own: PersonalKernel, single: FaceKernel, training: TrainingSet) -> BatchedTerms:
    """Personal terms in which everyone has the windows that `single` chooses for all."""
    return own.terms(training, np.repeat(single.select(training).corners, training.classes, axis=0))


def _systems(values: flags.FlagValues, people: int) -> Iterator[tuple[tuple, Recipe, Select]]:
    """Yields each system's `_KEYS`, its recipe, and how it gets its windows."""
    setting, features = Setting(values.level, values.window), values.features
    for name in values.criteria:
        fields = {"criterion": CRITERIA[name], "bandwidth": values.bandwidth}
        batched = functools.partial(setting.recipe, features, features, values.candidates, **fields)
        single = batched(batch_size=None)
        yield (name, "no batches", None, 1), single, single.select
        for strategy in ("arbitrary", "clustered"):
            for size in sorted(values.batch_sizes):
                if (count := int(batches.arbitrary(people, size).max()) + 1) > 1:
                    recipe = batched(batch_size=size, clustered=strategy == "clustered")
                    yield (name, strategy, size, count), recipe, recipe.select
        for sample in sorted(values.samples) if name == values.criteria[0] else ():
            own = recipes.personal(
                map=Intensity(setting.level),
                window=setting.window,
                features=features,
                stride=setting.stride(values.candidates),
                sample=sample,
                **fields,
            )
            yield (name, "personal", sample, people), own, own.select
            shared = functools.partial(_shared_windows, own, single)
            yield (name, "personal, shared windows", sample, people), own, shared


def _timed(recipe: Recipe, select: Select, trial: Trial) -> Row:
    """Shares no search with another system. Their maps are the same, so are nobody's time."""
    training = features.learn(recipe.extraction, *trial.gallery(recipe.size))
    probes = trial.probes(recipe.size)
    processor, marks = time.process_time(), [time.perf_counter()]
    terms = jax.block_until_ready(select(training))
    marks.append(time.perf_counter())
    fitted = Fitted(training.features, terms, recipe.solve(training, terms)[0])
    fitted = jax.block_until_ready(on_device(fitted))
    marks.append(time.perf_counter())
    scores = np.asarray(score_faces(fitted, probes))
    marks.append(time.perf_counter())
    times = *np.diff(marks), marks[-1] - marks[0], time.process_time() - processor
    row = {name: round(float(seconds), 4) for name, seconds in zip(_TIMES, times, strict=True)}
    return {"error_percent": trial.error_percent(scores), **row}


def measure(trial: Trial, values: flags.FlagValues) -> Iterator[Row]:
    """Yields each system's error and times. The first repeat runs once more, to compile."""
    for key, recipe, select in _systems(values, len(trial.classes)):
        run = functools.partial(_timed, recipe, select, trial)
        with one_blas_thread():
            cold = {"cold_seconds": run()["seconds"]} if trial.repeat == 0 else {}
            warm = run()
        yield dict(zip(_KEYS, key, strict=True)) | warm | cold


def _name(row: Row) -> str:
    unit = "images" if row["strategy"].startswith("personal") else "people"
    size = f", {row['size']} {unit}" if row["size"] else ""
    return f"{row['strategy']}{size} ({row['criterion']})"


def _figure(results: Results, table: list[Row]) -> Figure:
    figure, ((errors, times),) = plots.panels(1, 2, size=(5.0, 1.0 + 0.25 * len(table)))
    named = Results([row | {"name": _name(row)} for row in results.rows], [])
    named.bars(errors, "name", "error_percent", color="grey")
    left = np.zeros(len(table))
    for step in _STEPS:
        seconds = [row[step] for row in table]
        times.barh(range(len(table)), seconds, left=left, label=step.removesuffix("_seconds"))
        left += seconds
    times.set(xlabel="seconds, once compiled", yticks=[], ylim=errors.get_ylim())
    times.legend(frameon=False)
    return figure


def report(results: Results, values: flags.FlagValues) -> Report:
    """Returns the mean errors, and the times of each system's fastest repeat."""
    table = []
    for _, own in results.groups(*_KEYS):
        fastest = min(own.rows, key=lambda row: row["seconds"])
        (row,) = own.summary(_KEYS, "error_percent")
        times = {name: fastest[name] for name in (*_STEPS, "processor_seconds")}
        table.append(row | times | {"cold_seconds": own.values("cold_seconds")[0]})
    notes = [
        "Size counts people for batches, and images for personal kernels.",
        "Times are the fastest repeat's, once compiled; processor_seconds adds up all cores.",
        "cold_seconds is a first run, with whatever the rows above it had not compiled.",
    ]
    return Report({"batching": _figure(results, table)}, table, notes)


STUDY = Study("batching", __doc__, define, measure, report, check)

if __name__ == "__main__":
    sys.exit(runner.run(STUDY, sys.argv[1:]))
