"""The command explain: a picture of what each window gave to one match."""

from pathlib import Path

import numpy as np
from absl import flags
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fkjax import plots
from fkjax.cli import inputs
from fkjax.cli.console import row, say
from fkjax.cli.probe_stream import ProbeStream
from fkjax.recognition import matching, model_file
from fkjax.recognition.model import named_arrays
from fkjax.recognition.recipe import Evidence

_FORMATS = (".png", ".pdf", ".svg", ".jpg")
_BARS = 14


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
    found = matching.match(model, probe.images, embeddings=probe.embeddings)
    column = int(found.scores[0].argmax()) if claimed is None else claimed
    label = model.classes[column].item()
    accepted = (found.identified if claimed is None else found.verified)[0, column]
    vector = None if probe.embeddings is None else probe.embeddings[0]
    evidence = _by_weight(matching.explain(model, probe.images[0], label, embeddings=vector))
    verdict = (
        f"{Path(probe.paths[0]).name} is {'accepted' if accepted else 'refused'} as {label}, "
        f"with a score of {found.scores[0, column]:.3f}"
    )
    face = model.prepare(probe.images, named_arrays(probe.embeddings, None)).images[0]
    theirs = model.gallery.faces.images[np.argmax(model.gallery.labels == column)]
    plots.save(_draw(face, theirs, evidence, label, verdict), options.out)
    row("map", "top", "left", "height", "width", "share")
    for name, box, share in zip(*evidence, strict=True):
        row(name, *map(float, box), float(share))
    say(f"{verdict}. Drew {options.out}")
    return 0


def _by_weight(evidence: Evidence) -> Evidence:
    order = np.argsort(-np.abs(evidence.shares), kind="stable")
    names = tuple(evidence.names[at] for at in order)
    return Evidence(names, np.asarray(evidence.boxes)[order], np.asarray(evidence.shares)[order])


def _draw(
    face: np.ndarray, theirs: np.ndarray, evidence: Evidence, label: object, verdict: str
) -> Figure:
    figure, ((known, windows, heat, bars),) = plots.panels(1, 4, size=(3.0, 4.0))
    figure.suptitle(plots.plain(verdict))
    plots.draw_face(known, theirs)
    known.set_title(plots.plain(f"{label} in the model"), fontsize="medium")
    plots.draw_windows(windows, face, evidence, legend=False)
    windows.set_title("The windows on this image", fontsize="medium")
    _draw_heat(heat, face, evidence)
    _draw_bars(bars, evidence)
    return figure


def _draw_heat(axes: Axes, face: np.ndarray, evidence: Evidence) -> None:
    """Spreads each window's share over its pixels."""
    height, width = face.shape[:2]
    heat = np.zeros((height, width))
    for box, share in zip(evidence.boxes, evidence.shares, strict=True):
        top, left, rows, columns = np.rint(box * (height, width, height, width)).astype(int)
        heat[top : top + rows, left : left + columns] += share / max(rows * columns, 1)
    reach = np.abs(heat).max() or 1.0
    plots.draw_face(axes, face)
    extent = (0, width, height, 0)
    axes.imshow(heat, cmap="RdBu_r", vmin=-reach, vmax=reach, alpha=0.55, extent=extent)
    axes.set_title("For (red) and against (blue)", fontsize="medium")


def _draw_bars(axes: Axes, evidence: Evidence) -> None:
    names, boxes, shares = (column[:_BARS] for column in evidence)
    colours = plots.map_colours(evidence.names)
    axes.barh(range(len(names)), 100 * np.asarray(shares), color=[colours[n] for n in names])
    places = [plots.plain(f"{n}, {_place(box)}") for n, box in zip(names, boxes, strict=True)]
    axes.set_yticks(range(len(names)), places, fontsize="small")
    axes.set_ylim(_BARS - 0.4, -0.6)
    axes.set_xlabel("Share of the match (%)")
    axes.set_title(f"The top {len(names)} of {len(evidence.names)}", fontsize="medium")


def _place(box: np.ndarray) -> str:
    if min(box[2:]) >= 1:
        return "whole"
    down, across = np.digitize(box[:2] + box[2:] / 2, (0.4, 0.6))
    return f"{('upper', 'middle', 'lower')[down]} {('left', 'centre', 'right')[across]}"
