"""Window kernels in float32 NumPy, at one in-place BLAS Gram matrix for each window."""

import math
import os
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

Size = tuple[int, int]
_STRIP = 96  # Rows of a Gram matrix that stay in the cache from the product to the sums.
_LONG = 1024  # From this many cells on, one symmetric product of all the rows is faster.
_CACHED = 2**18  # Numbers in the windows of a small gallery that are taken together.


def cores() -> int:
    """Returns how many cores this process may use."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def on_all_cores(function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    """Maps on a thread for each core. BLAS's own threads would leave all but the product to one."""
    with ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(function, items))


def mean_distance(maps: np.ndarray, window: Size) -> float:
    """Returns the squared distance between two images, averaged over all pairs and windows."""
    return float(2 * sliding_window_view(maps.var(0, ddof=1), window).sum((2, 3)).mean())


def scaled(maps: np.ndarray, gamma: float) -> np.ndarray:
    """Centres maps, and scales them so that `gaussian` gives exp(-gamma d2)."""
    return (maps - maps.mean(0)) * np.float32(np.sqrt(2 * gamma))


def sliding(maps: np.ndarray, window: Size) -> np.ndarray:
    """Returns a view [rows, columns, images, *window] of maps [images, height, width]."""
    return np.moveaxis(sliding_window_view(maps, window, (1, 2)), 0, 2)


def cut(view: np.ndarray, windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns windows of `sliding` as [windows, images, cells], and half their squared lengths."""
    cells = np.empty((len(windows), *view.shape[2:]), np.float32)
    for result, window in zip(cells, windows, strict=True):
        result[:] = view[divmod(window, view.shape[1])]
    cells = cells.reshape(*cells.shape[:2], -1)
    return cells, np.vecdot(cells, cells) / 2


def gaussian(
    cells: np.ndarray,
    halves: np.ndarray,
    rows: slice = slice(None),
    columns: slice = slice(None),
    out: np.ndarray | None = None,
) -> np.ndarray:
    """Returns exp(-d2 / 2) between two ranges of the images of `cut`: [windows, rows, columns]."""
    out = np.matmul(cells[:, rows], cells[:, columns].mT, out=out)
    out -= halves[:, rows, None]
    out -= halves[:, None, columns]
    return np.exp(out, out=out)


def criterion(means: np.ndarray) -> np.ndarray:
    """Returns eq. 5.1 from the mean kernel within each class and to the rest, [..., 2, classes]."""
    return (means[..., 0, :] / means[..., 1, :]).mean(-1)


class ClassMeans:
    """Reduces kernels to what `criterion` needs. They are symmetric, so half of each will do."""

    def __init__(self, labels: np.ndarray) -> None:
        self.labels, self.sizes = labels, np.bincount(labels)
        self.order = np.argsort(labels, kind="stable")
        self.ones = np.ones(len(labels), np.float32)
        # The pairs of one class in the upper triangle, row by row.
        self.first, self.second = np.nonzero(np.triu(labels[:, None] == labels))
        self.diagonal = np.flatnonzero(self.first == self.second)
        self.counts = np.float32(self.sizes * np.stack([self.sizes, len(labels) - self.sizes]))

    def _means(self, pairs: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """`pairs` [..., pairs] holds the kernel of each pair, `totals` [..., images] row sums."""
        within = 2 * np.add.reduceat(pairs, self.diagonal, -1) - pairs[..., self.diagonal]
        sums = np.stack([within, totals - within], -2)[..., self.order]
        return np.add.reduceat(sums, np.cumsum(self.sizes) - self.sizes, -1) / self.counts

    def of_kernel(self, kernel: np.ndarray) -> np.ndarray:
        """Returns [2, classes] for a stored kernel."""
        return self._means(kernel[self.first, self.second], kernel @ self.ones)

    def of_windows(self, view: np.ndarray, windows: np.ndarray) -> np.ndarray:
        """Returns [windows, 2, classes] for some windows of `sliding`, and stores no kernel."""
        images, length = view.shape[2], view[0, 0, 0].size
        height = min(images, _STRIP) if length < _LONG else images
        together = max(1, _CACHED // (images * (length + height)))
        space = np.empty(together * height * images, np.float32)
        pairs = np.empty((len(windows), len(self.first)), np.float32)
        totals = np.zeros((len(windows), images), np.float32)
        strips = []
        for top in range(0, images, height):
            own = slice(*np.searchsorted(self.first, [top, top + height]))
            places = (self.first[own] - top) * (images - top) + self.second[own] - top
            strips.append((top, min(top + height, images), own, places))
        for start in range(0, len(windows), together):
            some = slice(start, start + together)
            cells, halves = cut(view, windows[some])
            for top, end, own, places in strips:
                shape = len(cells), end - top, images - top
                strip = space[: math.prod(shape)].reshape(shape)
                gaussian(cells, halves, slice(top, end), slice(top, None), strip)
                pairs[some, own] = strip.reshape(len(cells), -1).take(places, 1)
                totals[some, top:end] += strip @ self.ones[top:]
                totals[some, end:] += self.ones[top:end] @ strip[..., end - top :]
        return self._means(pairs, totals)

    def on_all_cores(self, view: np.ndarray, windows: np.ndarray) -> np.ndarray:
        """Returns `of_windows`, with the windows shared among the cores."""
        shares = np.array_split(windows, cores())
        return np.concatenate(on_all_cores(lambda some: self.of_windows(view, some), shares))
