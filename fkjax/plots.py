"""Figures, drawn without pyplot: they need no display and change no global setting."""

import itertools
import os
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from fkjax.io.atomic import replacing

if TYPE_CHECKING:
    from fkjax.recognition.recipe import Evidence

_COLOURS = ("#ffb000", "#00c2ff", "#ff5fa2", "#5fe35f", "#b48cff", "#ff6a3d", "#f5f56b", "#4f7dff")


def panels(
    rows: int = 1, columns: int = 1, *, size: tuple[float, float] = (4.0, 3.2)
) -> tuple[Figure, np.ndarray]:
    """Returns a figure and its axes [rows, columns], each of `size` (width, height) in inches."""
    figure = Figure((size[0] * columns, size[1] * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)


def plain(text: object) -> str:
    """Returns a user's text in a form that is drawn as it is, not as mathematics."""
    return str(text).encode(errors="replace").decode().replace("$", r"\$")


def save(
    figure: Figure, path: str | os.PathLike[str], *, dpi: int = 110, mode: int = 0o666
) -> None:
    """Writes a figure, all of it or nothing, in the format that the extension names."""
    with replacing(path, mode=mode) as stream, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        figure.savefig(stream, format=Path(path).suffix[1:].lower() or "png", dpi=dpi)


def draw_face(axes: Axes, face: np.ndarray) -> None:
    """Shows the mean of the bands of `face`, [height, width(, bands)], on axes in pixels."""
    grey = np.atleast_3d(face).mean(axis=2)
    axes.imshow(grey, cmap="gray", extent=(0, grey.shape[1], grey.shape[0], 0))
    axes.set_axis_off()


def draw_windows(
    axes: Axes, face: np.ndarray, evidence: "Evidence", *, legend: bool = True
) -> None:
    """Draws windows over a face: a colour for each map, and a thicker line for a larger share.

    A window whose share is negative is dashed.
    """
    draw_face(axes, face)
    colours = dict(zip(dict.fromkeys(evidence.names), itertools.cycle(_COLOURS)))
    largest = max(np.abs(evidence.shares).max(initial=0), np.finfo(float).tiny)
    boxes = np.asarray(evidence.boxes) * np.tile(face.shape[:2], 2)
    for name, box, share in zip(evidence.names, boxes, evidence.shares, strict=True):
        top, left, height, width = box
        outline = Rectangle((left, top), width, height, fill=False, clip_on=False)
        outline.set(edgecolor=colours[name], linewidth=0.5 + abs(share) / largest)
        outline.set_linestyle("--" if share < 0 else "-")
        axes.add_patch(outline)
    if legend and colours:
        axes.legend(
            [Rectangle((0, 0), 1, 1, color=colour) for colour in colours.values()],
            [plain(name) for name in colours],
            loc="upper center",
            bbox_to_anchor=(0.5, -0.01),
            frameon=False,
            fontsize="x-small",
        )
