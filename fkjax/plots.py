"""Figures, drawn without pyplot: they need no display and change no global setting."""

import itertools
import os
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from fkjax.io.atomic import replacing

if TYPE_CHECKING:
    from fkjax.recognition.recipe import Evidence

_COLOURS = ("#ffb000", "#00c2ff", "#ff5fa2", "#5fe35f", "#b48cff", "#ff6a3d", "#f5f56b", "#4f7dff")
# Clear at zero, so that the face shows through where it said nothing.
_HEAT = LinearSegmentedColormap.from_list(
    "heat",
    [
        (0.0, (0.0, 0.3, 1.0, 0.7)),
        (0.5, (0.0, 0.3, 1.0, 0.0)),
        (0.5, (1.0, 0.1, 0.0, 0.0)),
        (1.0, (1.0, 0.1, 0.0, 0.7)),
    ],
)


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


def draw_heat(axes: Axes, face: np.ndarray, heat: np.ndarray) -> None:
    """Tints a face red where `heat` [height, width] is positive and blue where it is negative.

    The colour bar gives each sign's part of the sum of absolute values.
    """
    draw_face(axes, face)
    grey = np.atleast_3d(face).mean(axis=2)
    spread = np.ptp(grey) or 1
    # Less contrast, or a tint would look stronger on dark parts than on light ones.
    axes.images[-1].set_clim(grey.min() - 0.6 * spread, grey.max() + 0.1 * spread)
    reach, total = np.abs(heat).max() or 1, np.abs(heat).sum() or 1
    extent = (0, face.shape[1], face.shape[0], 0)
    tint = axes.imshow(heat, cmap=_HEAT, vmin=-reach, vmax=reach, extent=extent)
    bar = axes.figure.colorbar(tint, cax=axes.inset_axes((1.03, 0, 0.05, 1)))
    against, toward = (np.maximum(sign * heat, 0).sum() / total for sign in (-1, 1))
    labels = f"Against\n({against:.0%} in all)", "Nothing", f"For\n({toward:.0%} in all)"
    bar.set_ticks([-0.9 * reach, 0, 0.9 * reach], labels=labels, fontsize="small")
    bar.ax.tick_params(length=0)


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
