"""From what cells or windows gave to a match, to boxes and a dense picture on the probe."""

from collections.abc import Mapping

import numpy as np

from fkjax.io.pixels import resize
from fkjax.recognition import feature_map, poses
from fkjax.recognition.recipe import Evidence, Fitted
from fkjax.tracing import take


def of_cells(cells: Mapping[int, np.ndarray], windows: Evidence, fitted: Fitted) -> Evidence:
    """Shares out each map's `cells` [halves, height, width] among the `windows` that cover them.

    A window on a folded map stands for two boxes, one on each side of the face.
    """
    groups, terms = fitted.discriminant.groups, take(fitted.terms.rows, 0)
    height, width, _ = fitted.features.shape
    heat = np.zeros((height, width))
    found: dict[int, np.ndarray] = {}
    for place, halves in cells.items():
        weights = np.asarray(feature_map.cell_weights(terms, groups, place, halves.shape[1:]))
        parts = weights / np.maximum(weights.sum(0), np.finfo(np.float32).tiny)
        gains = np.einsum("khw,shw->ks", parts, halves)
        found |= dict(zip(feature_map.slots(groups, [place]), gains, strict=True))
        if halves[0].size > 1:  # A vector says nothing of where.
            whole = np.concatenate([halves[0], *halves[1:, :, ::-1]], 1)
            heat += resize(whole[..., None], (height, width))[..., 0] * whole.size / heat.size
    rows = []
    for slot, (name, box) in enumerate(zip(windows.names, windows.boxes, strict=True)):
        top, left, tall, wide = box
        if len(found[slot]) == 1 or wide == 1:
            rows.append((name, box, found[slot].sum()))
        else:
            rows.append((name, box, found[slot][0]))
            rows.append((name, (top, max(1 - left - wide, 0), tall, wide), found[slot][1]))
    names, boxes, gains = zip(*rows, strict=True)
    return Evidence.of_gains(names, np.array(boxes), np.array(gains))._replace(heat=heat)


def _spread(found: Evidence, size: tuple[int, ...]) -> np.ndarray:
    """Spreads each window's share evenly over its pixels."""
    heat = np.zeros(size)
    for box, share in zip(found.boxes, found.shares, strict=True):
        top, left, rows, columns = np.rint(box * np.tile(size, 2)).astype(int)
        heat[top : top + rows, left : left + columns] += share / max(rows * columns, 1)
    return heat


def restored(found: Evidence, views: poses.Poses, size: tuple[int, ...]) -> Evidence:
    """Moves evidence from one probe's `views` to the probe as it came, and gives it its `heat`."""
    pose = np.mean([np.pad(own[0], (0, 8 - own.shape[1])) for own in views], 0)
    heat = poses.restore_picture(_spread(found, size) if found.heat is None else found.heat, pose)
    boxes = poses.restore_boxes(found.boxes, pose, size) if pose.any() else found.boxes
    return found._replace(boxes=boxes, heat=heat / (np.abs(heat).sum() or 1))
