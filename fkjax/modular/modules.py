"""Ways to cut a map into modules. A module is one or more equal cells."""

import dataclasses
import itertools

import numpy as np

from fkjax.savable import savable


@savable
@dataclasses.dataclass(frozen=True)
class Blocks:
    """One cell a module: at hand-placed `corners` (top, left), or tiling the map if none."""

    cell: tuple[int, int] = (8, 8)
    corners: tuple[tuple[int, int], ...] = ()

    def place(self, shape: tuple[int, ...]) -> np.ndarray:
        """Returns the corners [modules, 1, 2] on a map of `shape` (height, width)."""
        if not self.corners:
            return _tile(shape, self.cell)[:, None]
        corners = np.array(self.corners)
        if min(self.cell) < 1 or corners.min() < 0 or np.any(corners + self.cell > shape):
            raise ValueError(
                f"corners must keep every window of {self.cell} inside the map of {shape}, but "
                f"are {self.corners}; move the windows or make them smaller"
            )
        return corners[:, None]


@savable
@dataclasses.dataclass(frozen=True)
class Neighbourhoods:
    """Every pair of cells within a neighbourhood is a module (a reconstruction).

    The defaults cut a 64x64 map into 16 neighbourhoods of 16 cells: 1,920 modules.
    """

    cell: tuple[int, int] = (4, 4)
    neighbourhood: tuple[int, int] = (16, 16)

    def place(self, shape: tuple[int, ...]) -> np.ndarray:
        """Returns the corners [modules, 2, 2] on a map of `shape` (height, width)."""
        pairs = np.array(list(itertools.combinations(_tile(self.neighbourhood, self.cell), 2)))
        if not len(pairs):
            raise ValueError(
                f"neighbourhood {self.neighbourhood} holds only one cell of {self.cell}; make it "
                "larger, or use Blocks"
            )
        return (_tile(shape, self.neighbourhood)[:, None, None] + pairs).reshape(-1, 2, 2)


Modules = Blocks | Neighbourhoods


def _tile(shape: tuple[int, ...], cell: tuple[int, int]) -> np.ndarray:
    if min(cell) < 1 or shape[0] % cell[0] or shape[1] % cell[1]:
        raise ValueError(f"parts of {cell} do not tile {shape}; choose sides that divide it")
    return np.mgrid[: shape[0] : cell[0], : shape[1] : cell[1]].reshape(2, -1).T


def pixel_numbers(modules: Modules, shape: tuple[int, ...]) -> np.ndarray:
    """Returns [modules, pixels]: each module's places in the flattened map of `shape`."""
    corners = modules.place(shape)
    places = corners[:, :, None] + _tile(modules.cell, (1, 1))
    return (places[..., 0] * shape[1] + places[..., 1]).reshape(len(corners), -1).astype(np.int32)


def cell_totals(
    modules: Modules, shape: tuple[int, ...], values: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Shares each module's value among its cells.

    Returns the distinct cells as boxes [cells, 4] in fractions of the map, and their totals.
    """
    corners = modules.place(shape)
    distinct, cell = np.unique(corners.reshape(-1, 2), axis=0, return_inverse=True)
    totals = np.bincount(cell.ravel(), np.repeat(values, corners.shape[1])) / corners.shape[1]
    boxes = np.hstack([distinct, np.broadcast_to(modules.cell, distinct.shape)])
    return boxes / np.tile(shape, 2), totals
