"""Error, time and memory of the default recipe as the gallery grows, and after `enroll`.

Each person's first three images train, however few they have, and the next four test. The people
are put in a seeded order, and a gallery is the first so many of them, so each holds the last.
"""

import resource
import sys
import time
from collections.abc import Iterator, Sequence

import numpy as np
from absl import flags

from experiments import runner
from experiments.runner import Report, Study
from experiments.study_parts import people
from experiments.support import list_flags
from experiments.support.quiet import quiet
from experiments.support.results import Results, Row
from experiments.support.trial import Source, Trial
from fkjax import plots
from fkjax.models.fitting import enroll, fit
from fkjax.models.learning import MAX_PEOPLE
from fkjax.models.matching import predict
from fkjax.models.model import Model

_TRAINED, _TESTED = 3, 4
_MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024
_NOTES = (
    "Errors are in percent. same: on the smallest gallery's probes alone. enrolled N%: the last N%",
    "of the people came by one call of enroll; * marks where that call learned the metric again.",
    "Seconds include compiling for each new size. enroll_s: one more person; next_s: another.",
    "peak_mb: the most that the process had held when the fit ended, with the data and all before.",
)


def define(values: flags.FlagValues) -> None:
    """Defines the study's flags."""
    text = "The galleries' numbers of people. Any past those of --data stands for everyone."
    list_flags.define_numbers(values, "people", f"20,{MAX_PEOPLE}", text, low=2, high=MAX_PEOPLE)
    text = "Percentages of the people to enroll after a fit on the rest; 0 for none."
    list_flags.define_numbers(values, "enrolled", "10", text, low=0, high=90)
    values.set_default("repeats", 1)


def _order(source: Source, seed: int) -> list[np.ndarray]:
    """Returns each person's images, the people shuffled."""
    everyone = people.distinct_rows(source.data.images, source.data.labels)
    return [everyone[at] for at in np.random.default_rng(seed).permutation(len(everyone))]


def check(source: Source, values: flags.FlagValues) -> None:
    """Sorts the sizes, and refuses a gallery in which nobody has a test image."""
    everyone = len(_order(source, values.seed))
    values["people"].value = tuple(sorted({min(count, everyone) for count in values.people}))
    for seed in range(values.seed, values.seed + values.repeats):
        if max(map(len, _order(source, seed)[: values.people[0]])) <= _TRAINED:
            raise ValueError(
                f"None of the first {values.people[0]} people has over {_TRAINED} images, so none "
                "can be tested. Raise --people, or give other --data."
            )


def _rows(everyone: Sequence[np.ndarray], part: slice) -> tuple[np.ndarray, np.ndarray]:
    """Returns a part of each person's images, and those people's places in the order."""
    own = [rows[part] for rows in everyone]
    return np.concatenate(own), np.repeat(np.arange(len(own)), [*map(len, own)])


def _enroll_seconds(source: Source, model: Model, rows: np.ndarray) -> Row:
    """Times two newcomers in turn. Everyone may be in the gallery, so they are mirror images."""
    given, seconds = source.given(rows), {}
    given["images"] = given["images"][:, :, ::-1]
    for name in "enroll_seconds", "next_enroll_seconds":
        start = time.perf_counter()
        model = enroll(model, labels=len(model.classes), **given)
        seconds[name] = round(time.perf_counter() - start, 6)
    return seconds


@quiet()
def _gallery(source: Source, everyone: Sequence[np.ndarray], values: flags.FlagValues) -> Row:
    train, labels = _rows(everyone, slice(_TRAINED))
    test, truth = _rows(everyone, slice(_TRAINED, _TRAINED + _TESTED))
    given, probes, start = source.given(train), source.given(test), time.perf_counter()
    model = fit(labels=labels, **given)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _MAXRSS_BYTES
    wrong = predict(model, **probes) != truth
    row = {
        "people": len(everyone),
        "images": len(train),
        "probes": len(test),
        "error_percent": 100 * wrong.mean(),
        "same_probes_error_percent": 100 * wrong[truth < values.people[0]].mean(),
        "fit_seconds": round(seconds, 6),
        "peak_mb": round(peak / 1e6),
        **_enroll_seconds(source, model, train[labels == truth[0]]),
    }
    for percent in values.enrolled:
        first = len(everyone) - round(len(everyone) * percent / 100)
        if 2 <= first < len(everyone):
            del model  # Or two would be held during the fit.
            early = labels < first
            model = fit(labels=labels[early], **source.given(train[early]))
            model = enroll(model, labels=labels[~early], **source.given(train[~early]))
            row[_enrolled(percent)] = 100 * np.mean(predict(model, **probes) != truth)
            row[f"enrolled_{percent}_learned_again"] = int(not model.enrolled)
    return row


def _enrolled(percent: int) -> str:
    return f"enrolled_{percent}_error_percent"


def measure(trial: Trial, values: flags.FlagValues) -> Iterator[Row]:
    """Yields a row for each gallery, from the smallest."""
    everyone = _order(trial.source, trial.seed)
    for count in values.people:
        yield _gallery(trial.source, everyone[:count], values)


def report(results: Results, values: flags.FlagValues) -> Report:
    """Draws the errors and the seconds against the number of people."""
    errors = {"error": "error_percent", "same": "same_probes_error_percent"}
    seconds = {"fit_s": "fit_seconds", "enroll_s": "enroll_seconds"}
    table = []
    for row, group in results.groups("people"):
        row |= {name: round(group.spread(name)[0]) for name in ("images", "probes")}
        row |= {short: group.spread(column)[0] for short, column in errors.items()}
        for percent in filter(None, values.enrolled):
            again, cell = group.values(f"enrolled_{percent}_learned_again"), None
            if again:
                cell = f"{group.spread(_enrolled(percent))[0]:.2f}{'*' * any(again)}"
            row[f"enrolled {percent}%"] = cell
        row |= {short: group.spread(column)[0] for short, column in seconds.items()}
        row["next_s"] = group.spread("next_enroll_seconds")[0]
        table.append(row | {"peak_mb": min(group.values("peak_mb"))})
    figure, ((left, right),) = plots.panels(1, 2)
    results.curve(left, "people", "error_percent", "fitted on all")
    results.curve(left, "people", errors["same"], "the smallest's probes", linestyle=":")
    for percent in values.enrolled:
        if rows := [row for row in results.rows if _enrolled(percent) in row]:
            name = f"last {percent}% enrolled"
            Results(rows, []).curve(left, "people", _enrolled(percent), name, linestyle="--")
    results.curve(right, "people", "fit_seconds", "fit")
    results.curve(right, "people", "enroll_seconds", "enroll one person")
    left.set(ylabel="error (%)", ylim=(0, None))
    right.set(ylabel="seconds", yscale="log")
    for place in left, right:
        place.set(xscale="log", xticks=values.people, xticklabels=values.people)
        place.set_xticks([], minor=True)
        place.legend(frameon=False, fontsize="small")
    return Report({"growth": figure}, table, _NOTES)


STUDY = Study("galleries", __doc__, define, measure, report, check, unsplit=lambda values: True)

if __name__ == "__main__":
    sys.exit(runner.run(STUDY, sys.argv[1:]))
