"""The MRFK study's protocol in float32 NumPy.

It shares all that can be shared: one search gives every number of windows and serves every set of
levels, only the pool's windows are scored, and each window's kernel is made once. Each core takes
whole batches of people.
"""

import functools
import math
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from experiments.benchmark import problems
from experiments.benchmark.case import Job
from experiments.benchmark.peers import window_kernels as kernels
from experiments.benchmark.peers.preprocessing import pyramid
from experiments.benchmark.peers.window_kernels import ClassMeans, Size
from experiments.benchmark.problems import Protocol
from experiments.benchmark.workload import Workload

_DEPTH, _OVERLAP, _BANDWIDTH, _CUTOFF, _TIE = 14, 0.75, 8, 1e-3, 3e-4
Nearest = tuple[np.ndarray, np.ndarray]  # The squared distance to a training image, and its label.


def _floating(means: np.ndarray, size: int) -> list[np.ndarray]:
    """Returns ModSFFS's best subset of each size, given each candidate's class means."""
    subsets, records = [np.zeros(0, int)] * (size + 1), np.full(size + 1, -np.inf)
    count, newest = 0, -1
    while True:
        subset = subsets[count]
        total = means[subset].sum(0)
        if count > 2:
            scores = np.where(subset == newest, -np.inf, kernels.criterion(total - means[subset]))
            if scores.max() > records[count - 1] * (1 + 1e-6):
                count -= 1
                subsets[count], records[count] = np.delete(subset, scores.argmax()), scores.max()
                continue
        if count == size:
            return subsets[1:]
        scores = kernels.criterion(total + means)
        scores[subset] = -np.inf
        count, newest = count + 1, int(scores.argmax())
        if scores[newest] > records[count]:
            subsets[count], records[count] = np.append(subset, newest), scores[newest]


def _next_pool(chosen: np.ndarray, grid: Size, window: Size) -> np.ndarray:
    """Returns the windows, twice as large on a map twice as large, that `chosen` mostly cover."""
    covered = np.zeros((grid[0] + window[0] - 1, grid[1] + window[1] - 1), int)
    for top, left in zip(*np.unravel_index(chosen, grid), strict=True):
        covered[top : top + window[0], left : left + window[1]] = 1
    cells = covered.repeat(2, 0).repeat(2, 1)
    for axis in (0, 1):
        cells = sliding_window_view(cells, 2 * window[axis], axis).sum(-1)
    return np.flatnonzero(cells >= min(_OVERLAP * 4 * math.prod(window), cells.max()))


def _gda(kernel: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Returns coefficients [kernels, images, classes - 1] for kernels [kernels, images, images]."""
    centred = kernel - kernel.mean(1, keepdims=True)
    values, vectors = np.linalg.eigh(centred - centred.mean(2, keepdims=True))
    kept = values > _CUTOFF * values[:, -1:]
    members = np.eye(labels.max() + 1, dtype=np.float32)[labels]
    means = (vectors * kept[:, None]).mT @ (members / np.sqrt(members.sum(0)))
    ratios, mixes = (a[..., :0:-1] for a in np.linalg.eigh(means.mT @ means))
    roots = np.sqrt(np.where(kept, values, np.inf))[..., None]
    directions = means @ mixes / roots
    directions /= np.where(ratios > 1e-5, np.linalg.norm(directions, axis=1), np.inf)[:, None]
    # Directions whose ratios tie are made orthonormal, as in `fkjax.subspaces.gda`.
    run = np.cumsum(-np.diff(ratios, prepend=ratios[:, :1]) > _TIE, 1)
    gram = directions.mT @ directions * (run[:, :, None] == run[:, None])
    np.einsum("kii->ki", gram)[:] = 1 + 2e-6
    coefficients = vectors @ (directions @ np.linalg.inv(np.linalg.cholesky(gram)).mT / roots)
    return coefficients - coefficients.mean(1, keepdims=True)


def _nearest(kernel: np.ndarray, labels: np.ndarray) -> Nearest:
    """`kernel` [kernels, images + probes, images] gives two arrays [kernels, probes]."""
    images = len(labels)
    points = kernel @ _gda(kernel[:, :images], labels)
    points -= points[:, :images].mean(1, keepdims=True)
    lengths = np.vecdot(points, points)
    distances = points[:, images:] @ (-2 * points[:, :images].mT)
    distances += lengths[:, None, :images]
    best = distances.argmin(2)
    least = np.take_along_axis(distances, best[..., None], 2)[..., 0]
    return least + lengths[:, images:], labels[best]


def _level(
    maps: np.ndarray, means: ClassMeans, window: Size, pool: np.ndarray, features: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Searches one level of a batch's images, which the probes follow in `maps`.

    Returns the summed kernels [features, images + probes, images] of the best subset of each size,
    those sizes, and the next level's pool.
    """
    view, own = kernels.sliding(maps, window), slice(len(means.labels))
    subsets = _floating(means.of_windows(view[:, :, own], pool), min(_DEPTH, len(pool)))
    subsets += subsets[-1:] * (_DEPTH - len(subsets))
    used = np.unique(np.concatenate(subsets[:features]))
    stored = np.empty((len(used), 1, len(maps), own.stop), np.float32)
    for index, out in zip(pool[used], stored, strict=True):
        kernels.gaussian(*kernels.cut(view, index[None]), columns=own, out=out)
    chosen = np.array([np.isin(used, subset) for subset in subsets[:features]], np.float32)
    following = _next_pool(pool[subsets[-1]], view.shape[:2], window)
    return np.tensordot(chosen, stored[:, 0], 1), chosen.sum(1), following


def _batch(
    levels: Sequence[np.ndarray], labels: np.ndarray, windows: Sequence[Size], plan: Protocol
) -> Nearest:
    """Returns [sets of levels, features, probes] twice, for one batch and one configuration."""
    people, labels = np.unique(labels, return_inverse=True)
    means, totals, counts = ClassMeans(labels), {}, {}
    pool = np.arange(math.prod(kernels.sliding(levels[0], windows[0]).shape[:2]))
    for level, (maps, window) in enumerate(zip(levels, windows, strict=True), 1):
        totals[level], counts[level], pool = _level(maps, means, window, pool, plan.features)
    distances, winners = [], []
    for combination in plan.levels:
        least, best = _nearest(functools.reduce(np.add, [totals[n] for n in combination]), labels)
        # As if the kernel were a mean, so that batches whose pools ran out compare fairly.
        distances.append(least / np.sum([counts[n] for n in combination], 0)[:, None])
        winners.append(people[best])
    return np.stack(distances), np.stack(winners)


def protocol(work: Workload, configs: tuple[tuple[Size, ...], ...]) -> Job:
    """Answers [settings, probes] labels. `configs` is Table 5.1."""
    gallery, probes, plan = work.part("gallery"), work.part("probes"), problems.protocol(work)
    count = max(1, min(round(gallery.classes / plan.batch_size), gallery.classes // 2))
    batches = gallery.labels * count // gallery.classes
    images = np.concatenate([gallery.images, probes.images])
    trained, tested = np.split(np.arange(len(images)), [len(batches)])

    def of_config(levels: list[np.ndarray], windows: Sequence[Size]) -> np.ndarray:
        gamma = 1 / (_BANDWIDTH * kernels.mean_distance(levels[0][trained], windows[0]))
        levels = [kernels.scaled(maps, gamma / 4**level) for level, maps in enumerate(levels)]

        def of_batch(batch: int) -> Nearest:
            own = trained[batches == batch]
            rows = np.concatenate([own, tested])
            return _batch([maps[rows] for maps in levels], gallery.labels[own], windows, plan)

        distances, winners = np.stack(kernels.on_all_cores(of_batch, range(count)), 1)
        return np.take_along_axis(winners, distances.argmin(0)[None], 0).astype(int)

    def run() -> np.ndarray:
        shares = kernels.on_all_cores(pyramid, np.array_split(images, kernels.cores()))
        levels = [np.concatenate(level) for level in zip(*shares, strict=True)]
        labels = [of_config(levels, configs[config - 1]) for config in plan.configs]
        return np.reshape(labels, (-1, len(tested)))

    return Job(run, answer=np.asarray, once=True)
