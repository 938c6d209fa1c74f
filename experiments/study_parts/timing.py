"""Error and time of whole recognisers, side by side."""

import time

from matplotlib.figure import Figure

from experiments.support.results import Results, Row
from experiments.support.trial import Trial
from fkjax import plots
from fkjax.recognition.recipe import Recipe

NOTE = "Seconds are for fitting and predicting, in the fastest repeat: the first also compiles."


def since(start: float) -> Row:
    """Returns the "seconds" since a reading of `time.perf_counter`."""
    return {"seconds": round(time.perf_counter() - start, 3)}


def timed_error(trial: Trial, recipe: Recipe) -> Row:
    """Returns a recipe's "error_percent" and "seconds", sharing no work with any other."""
    trial.source.faces(recipe.size)  # Resizing is done once for all, so it is nobody's time.
    start = time.perf_counter()
    ((_, scores),) = trial.sweep([recipe])
    return {"error_percent": trial.error_percent(scores), **since(start)}


def compare(results: Results, by: str) -> tuple[Figure, list[Row]]:
    """Returns bars and a table of the error and the least time of each value of a column."""
    table = [
        row | {"seconds": min(results.where(**{by: row[by]}).values("seconds"))}
        for row in results.summary([by], "error_percent")
    ]
    figure, axes = plots.panels(1, 2, size=(4.5, 0.9 + 0.27 * len(table)))
    results.bars(axes[0, 0], by, "error_percent")
    Results(table, []).bars(axes[0, 1], by, "seconds", color="grey")
    axes[0, 1].tick_params(labelleft=False)
    return figure, table
