"""The command explain: a picture of what each window gave to one match."""

import math
import textwrap
from pathlib import Path

import numpy as np
from absl import flags
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fkjax import plots
from fkjax.cli import inputs
from fkjax.cli.console import row, say
from fkjax.cli.probe_stream import ProbeStream
from fkjax.models import matching, model_file
from fkjax.models.model import given_arrays
from fkjax.recognition.recipe import Evidence

_FORMATS = (".png", ".pdf", ".svg", ".jpg")
_ROWS, _COLUMNS = 4, 7  # Of the windows that get a picture of their own.


def explain(options: flags.FlagValues, source: str) -> int:
    """Draws one match and prints its windows, the weightiest first."""
    if Path(options.out).suffix.lower() not in _FORMATS:
        raise ValueError(f"--out is {options.out!r}; end it in {', '.join(_FORMATS)}.")
    model_file.check_target(options.out, overwrite=options.overwrite)
    model = inputs.model(options)
    claimed = None if options.label is None else inputs.Names(model).column(options.label)
    batches = iter(ProbeStream(options, [source], model))
    if (probe := next(batches, None)) is None:
        return 1
    if len(probe.paths) > 1 or next(batches, None):
        raise ValueError(f"{source} holds several images. Give one.")
    found = matching.match(model, probe.images, embeddings=probe.embeddings, detect=False)
    column = int(found.scores[0].argmax()) if claimed is None else claimed
    label = model.classes[column].item()
    accepted = (found.identified if claimed is None else found.verified)[0, column]
    evidence = matching.explain(
        model, probe.images[0], label, embeddings=probe.embeddings, detect=False
    )
    evidence = _take(evidence, np.argsort(-np.abs(evidence.shares), kind="stable").tolist())
    verdict = (
        f"{Path(probe.paths[0]).name} is {'accepted' if accepted else 'refused'} as {label}, "
        f"with a score of {found.scores[0, column]:.3f}"
    )
    face = model.fitted.features.prepare(probe.images, given_arrays(probe.embeddings, None)).images[
        0
    ]
    theirs = model.gallery.faces.images[np.argmax(model.gallery.labels == column)]
    # It shows a face of the gallery, so it is as private as the model.
    plots.save(_draw(face, theirs, evidence, label, verdict), options.out, mode=0o600)
    row("map", "top", "left", "height", "width", "share")
    for name, box, share in zip(*evidence, strict=True):
        row(name, *map(float, box), float(share))
    say(f"{verdict}. Drew {options.out}")
    return 0


def _take(evidence: Evidence, order: list[int]) -> Evidence:
    names = tuple(evidence.names[at] for at in order)
    return Evidence(names, np.asarray(evidence.boxes)[order], np.asarray(evidence.shares)[order])


def _draw(
    face: np.ndarray, theirs: np.ndarray, evidence: Evidence, label: object, verdict: str
) -> Figure:
    shown = min(len(evidence.names), _COLUMNS * _ROWS)
    rows = math.ceil(shown / _COLUMNS)
    figure = Figure((8.4, 3.3 + 1.65 * rows), layout="constrained")
    figure.suptitle(plots.plain(verdict))
    grid = figure.add_gridspec(2, height_ratios=(2.8, 0.2 + 1.65 * rows))
    above, below = (figure.add_subfigure(grid[at]) for at in (0, 1))
    known, probe, heat = above.subplots(1, 3)
    for axes, image, title in (
        (known, theirs, f"{label} in the model"),
        (probe, face, "This image"),
        (heat, face, "Parts for (red) and against (blue)"),
    ):
        plots.draw_face(axes, image)
        axes.set_title(plots.plain(title), fontsize="medium")
    parts = evidence.boxes[:, 2:].min(axis=1) < 1  # The whole face would tint all places alike.
    _tint(heat, _heat(face, evidence.boxes[parts], evidence.shares[parts]), 1.0)
    which = "Each window's" if shown == len(evidence.names) else f"The top {shown} windows'"
    below.suptitle(f"{which} share of the match", fontsize="medium")
    for at in range(shown):
        axes = below.add_subplot(rows, _COLUMNS, at + 1)
        one = _take(evidence, [at])
        plots.draw_windows(axes, face, one, legend=False)
        strength = abs(one.shares[0] / (evidence.shares[0] or 1))
        _tint(axes, _heat(face, one.boxes, one.shares), strength)
        name = textwrap.fill(one.names[0], 18)
        axes.set_title(plots.plain(f"{name}\n{one.shares[0]:+.1%}"), fontsize=7.5)
    return figure


def _heat(face: np.ndarray, boxes: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Spreads each window's share over its pixels."""
    heat = np.zeros(face.shape[:2])
    for box, share in zip(boxes, shares, strict=True):
        top, left, rows, columns = np.rint(box * np.tile(heat.shape, 2)).astype(int)
        heat[top : top + rows, left : left + columns] += share / max(rows * columns, 1)
    return heat


def _tint(axes: Axes, heat: np.ndarray, strength: float) -> None:
    reach = np.abs(heat).max() or 1.0
    alpha = 0.55 * np.sqrt(strength) * np.abs(heat) / reach
    extent = (0, heat.shape[1], heat.shape[0], 0)
    axes.imshow(np.sign(heat), cmap="bwr", vmin=-1, vmax=1, alpha=alpha, extent=extent)
