"""The command explain: a picture of what each part of a face gave to one match."""

import textwrap
from pathlib import Path

import numpy as np
from absl import flags
from matplotlib.figure import Figure

from fkjax import plots
from fkjax.cli import inputs
from fkjax.cli.console import row, say
from fkjax.cli.probe_stream import ProbeStream
from fkjax.models import matching, model_file
from fkjax.models.model import given_arrays
from fkjax.recognition.recipe import Evidence

_FORMATS = (".png", ".pdf", ".svg", ".jpg")
_SHOWN = 6  # Windows that get a picture of their own.
_WHOLE = 0.75  # Registration may shift the whole face's box, and so cut its sides down to this.


def explain(options: flags.FlagValues, source: str) -> int:
    """Draws one match and prints its windows, the weightiest first."""
    if Path(options.out).suffix.lower() not in _FORMATS:
        raise ValueError(f"--out is {options.out!r}; end it in {', '.join(_FORMATS)}.")
    model_file.check_target(options.out, overwrite=options.overwrite)
    model = inputs.model(options)
    claimed = None if options.label is None else inputs.Names(model).column(options.label)
    batches = ProbeStream(options, model).batches([source])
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
    arrays = given_arrays(probe.embeddings, None)
    (face,) = model.fitted.features.prepare(probe.images, arrays).images
    theirs = model.gallery.faces.images[np.argmax(model.gallery.labels == column)]
    # It shows a face of the gallery, so it is as private as the model.
    plots.save(_draw(face, theirs, evidence, label, verdict), options.out, mode=0o600)
    row("map", "top", "left", "height", "width", "share")
    for name, box, share in zip(evidence.names, evidence.boxes, evidence.shares, strict=True):
        row(name, *map(float, box), float(share))
    say(f"{verdict}. Drew {options.out}")
    return 0


def _take(evidence: Evidence, order: list[int]) -> Evidence:
    names = tuple(evidence.names[at] for at in order)
    boxes, shares = np.asarray(evidence.boxes)[order], np.asarray(evidence.shares)[order]
    return evidence._replace(names=names, boxes=boxes, shares=shares)


def _draw(
    face: np.ndarray, theirs: np.ndarray, evidence: Evidence, label: object, verdict: str
) -> Figure:
    assert evidence.heat is not None
    shown = np.flatnonzero(evidence.boxes[:, 2:].min(axis=1) < _WHOLE)[:_SHOWN].tolist()
    heights = (4.7, 2.3) if shown else (4.7,)
    figure = Figure((8.4, 0.3 + sum(heights)), layout="constrained")
    figure.suptitle(plots.plain(verdict))
    above, *below = figure.subfigures(len(heights), height_ratios=heights, squeeze=False).flat
    known, probe = above.subplots(1, 2)
    plots.draw_face(known, theirs)
    known.set_title(plots.plain(f"{label} in the model"), fontsize="medium")
    plots.draw_heat(probe, face, evidence.heat)
    probe.set_title("What each part of this image gave", fontsize="medium")
    for strip in below:
        strip.suptitle("The weightiest windows, and their shares of the match", fontsize="medium")
        for place, at in enumerate(shown, 1):
            axes, one = strip.add_subplot(1, _SHOWN, place), _take(evidence, [at])
            plots.draw_windows(axes, face, one, legend=False)
            name = textwrap.fill(one.names[0], 20)
            axes.set_title(plots.plain(f"{name}\n{one.shares[0]:+.1%}"), fontsize=8)
    return figure
