"""The inputs of the compared work, which both sides get alike, and how answers are compared."""

from typing import NamedTuple

import numpy as np
import scipy.linalg

from experiments.benchmark.peers.preprocessing import pyramid
from experiments.benchmark.peers.window_kernels import Size, mean_distance
from experiments.benchmark.workload import Workload

GFLOP = "GFLOP"
PHASE_IMAGES = 1000
PHASE_COMPARED = 8
_WINDOW_IMAGES, _SUBSPACE_IMAGES = 768, 2000
_POINTS_COMPARED = 200


class Windows(NamedTuple):
    """Maps [images, height, width], on which a window's kernel is exp(-gamma d2)."""

    maps: np.ndarray
    labels: np.ndarray
    classes: int
    window: Size
    gamma: float

    @property
    def grid(self) -> Size:
        """The rows and columns of windows."""
        return self.maps.shape[1] - self.window[0] + 1, self.maps.shape[2] - self.window[1] + 1

    def __str__(self) -> str:
        images, height, width = self.maps.shape
        return f"{images:,} images of {height}x{width}, {self.window[0]}x{self.window[1]} windows"


def windows(work: Workload, level: int, window: Size, images: int = _WINDOW_IMAGES) -> Windows:
    """Returns one level of the thesis's pyramid, with the recipes' bandwidth."""
    data = work.exactly(images)
    # A few at a time, so that making the input does not set the process's peak memory.
    chunks = np.array_split(data.images, -(-len(data.images) // 128))
    maps = np.concatenate([pyramid(chunk)[level - 1] for chunk in chunks])
    return Windows(maps, data.labels, data.classes, window, 0.5 / mean_distance(maps, window))


def selection(work: Workload) -> tuple[Windows, int]:
    """Returns the 693 windows of 44x36, and how many to choose."""
    return windows(work, 2, (12, 16)), work.scaled(14, 4)


def whole_faces(work: Workload) -> tuple[Windows, float]:
    """Returns the images for the subspaces, and GDA's cutoff.

    The cutoff is a share of the largest eigenvalue, which grows with the images. Fewer of them get
    a larger one, or the within-class scatter would be singular and LDA would solve another problem.
    """
    problem = windows(work, 3, (88, 72), _SUBSPACE_IMAGES)
    return problem, 1e-3 * _SUBSPACE_IMAGES / len(problem.maps)


class Protocol(NamedTuple):
    """One repeat of the MRFK study: each configuration, set of levels and number of windows."""

    configs: tuple[int, ...]
    features: int
    batch_size: int
    levels: tuple[tuple[int, ...], ...] = ((1,), (2,), (3,), (1, 2), (1, 3), (2, 3), (1, 2, 3))


def protocol(work: Workload) -> Protocol:
    """Returns the thesis's settings, times the workload's size."""
    return Protocol((1, 2, 3)[: work.scaled(3)], work.scaled(14, 4), work.scaled(27, 4))


def products(points: np.ndarray) -> np.ndarray:
    """Returns some points' inner products, which no choice of signs or of basis changes."""
    some = np.asarray(points)[:_POINTS_COMPARED]
    return some @ some.T


def span(points: np.ndarray) -> np.ndarray:
    """Like `products`, but the scale of each direction does not matter either."""
    return products(scipy.linalg.orth(np.asarray(points), rcond=1e-4))


def matrices(work: Workload, rows: int) -> tuple[np.ndarray, np.ndarray, tuple[float, str]]:
    """Returns two square float32 matrices, and the arithmetic in their product."""
    rows = work.scaled(rows, 64)
    x, y = np.random.default_rng(0).random((2, rows, rows), np.float32)
    return x, y, (2 * rows**3 / 1e9, GFLOP)
