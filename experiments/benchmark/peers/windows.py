"""The peers of `criterion_map` and of `select_windows`."""

import math
from collections.abc import Callable

import numpy as np

from experiments.benchmark import problems
from experiments.benchmark.case import Job
from experiments.benchmark.peers import window_kernels as kernels
from experiments.benchmark.peers.window_kernels import ClassMeans, Size
from experiments.benchmark.workload import Workload

_SAMPLE_PER_CORE = 96
SubsetScore = Callable[[np.ndarray], float]


def criterion_map(work: Workload, level: int, window: Size, sampled: bool, tiled: bool) -> Job:
    """One in-place Gram matrix for each window, by a symmetric product on BLAS's own threads.

    If `tiled`, each core takes its own windows, and half of each matrix in strips that fit the
    cache. If `sampled`, only an even sample of the windows is taken, and the others answer NaN.
    """
    problem = problems.windows(work, level, window)
    view = kernels.sliding(kernels.scaled(problem.maps, problem.gamma), window)
    means, count = ClassMeans(problem.labels), math.prod(problem.grid)
    taken = min(count, _SAMPLE_PER_CORE * kernels.cores()) if sampled else count
    windows = np.arange(taken) * count // taken
    gram = np.empty((1, *problem.labels.shape * 2), np.float32)

    def plain(window: np.integer) -> np.ndarray:
        return means.of_kernel(
            kernels.gaussian(*kernels.cut(view, np.array([window])), out=gram)[0]
        )

    def run() -> np.ndarray:
        found = means.on_all_cores(view, windows) if tiled else np.stack([*map(plain, windows)])
        scores = np.full(count, np.nan, np.float32)
        scores[windows] = kernels.criterion(found)
        return scores.reshape(problem.grid)

    return Job(run, answer=np.asarray, share=taken / count, once=True)


def _of_stored_kernels(view: np.ndarray, windows: np.ndarray, means: ClassMeans) -> SubsetScore:
    images = view.shape[2]
    stored = np.empty((len(windows), 1, images, images), np.float32)
    kernels.on_all_cores(
        lambda window: kernels.gaussian(*kernels.cut(view, window[None]), out=stored[window]),
        windows,
    )
    space = np.empty((images, images), np.float32)

    def score(subset: np.ndarray) -> float:
        total = stored[subset[0], 0]
        for window in subset[1:]:
            total = np.add(total, stored[window, 0], out=space)
        return float(kernels.criterion(means.of_kernel(total)))

    return score


def _of_class_means(view: np.ndarray, windows: np.ndarray, means: ClassMeans) -> SubsetScore:
    reduced = means.on_all_cores(view, windows)
    return lambda subset: float(kernels.criterion(reduced[subset].sum(0)))


def mlxtend(work: Workload, reduced: bool) -> Job:
    """mlxtend's floating search, on stored kernels as in the thesis or on their class means."""
    from mlxtend.feature_selection import SequentialFeatureSelector

    class NoModel:
        def fit(self, *_: np.ndarray) -> None:
            """The criterion needs no fitting, and scikit-learn's checks would only cost time."""

    problem, size = problems.selection(work)
    view = kernels.sliding(kernels.scaled(problem.maps, problem.gamma), problem.window)
    windows, means = np.arange(math.prod(problem.grid)), ClassMeans(problem.labels)

    def run() -> np.ndarray:
        score = (_of_class_means if reduced else _of_stored_kernels)(view, windows, means)
        search = SequentialFeatureSelector(
            NoModel(),
            k_features=size,
            floating=True,
            scoring=lambda _model, columns, _labels: score(columns[0]),
            cv=0,
            clone_estimator=False,
        )
        search.fit(windows[None], np.zeros(1))  # Each window's one feature is its number.
        return np.array([search.subsets_[k + 1]["avg_score"] for k in range(size)])

    return Job(run, answer=np.asarray, once=True)
