"""A study that costs nothing, for the runner's tests. It also runs as a script."""

import os
import sys

import numpy as np
from absl import flags

from experiments import runner
from experiments.support import list_flags
from fkjax import plots


def define(values):
    list_flags.define_numbers(values, "rows", "2,4", "Rows of pixels.", low=1, high=9)
    flags.DEFINE_string("name", "=1+1", "Some text.", values)


def measure(trial, values):
    if os.environ.get("TOY_FAILS_AT") == str(trial.repeat):
        raise ValueError("The toy broke.")
    trial.kept["train"] = trial.train
    for rows in values.rows:
        pixels = trial.source.data.images[:, :rows].reshape(len(trial.source.data.images), -1)
        distances = np.abs(pixels[trial.test, None] - pixels[trial.train]).sum(2)
        own = trial.columns(trial.train)[:, None] == np.arange(len(trial.classes))
        error = trial.error_percent(-np.where(own, distances[..., None], np.inf).min(1))
        train = " ".join(map(str, trial.train))
        yield {"name": values.name, "rows": rows, "error_percent": error, "train": train}


def report(results, values):
    assert [" ".join(map(str, kept["train"])) for kept in results.kept] == [
        row["train"] for row in results.where(rows=values.rows[0]).rows
    ]
    figure, axes = plots.panels(size=(2, 2))
    results.curve(axes[0, 0], "rows", "error_percent", values.name)
    return runner.Report({"errors": figure}, results.summary(["rows"], "error_percent"))


STUDY = runner.Study("toy", __doc__, define, measure, report)

if __name__ == "__main__":
    sys.exit(runner.run(STUDY, sys.argv[1:]))
