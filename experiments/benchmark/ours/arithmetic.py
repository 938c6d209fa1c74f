"""The two main kernels with their counts of arithmetic, and a product to hold them against."""

import jax
import numpy as np

from experiments.benchmark import problems
from experiments.benchmark.case import Job
from experiments.benchmark.problems import GFLOP
from experiments.benchmark.workload import Workload
from fkjax.kernels import face_kernel, statistics
from fkjax.kernels.regions import sliding_regions
from fkjax.numerics import matmul
from fkjax.parallel import on_cpu

_LEVEL, _WINDOW, _TERMS = 3, (24, 32), 14


def matrix_product(work: Workload) -> Job:
    """XLA on two large matrices, at full float32 precision."""
    x, y, amount = problems.matrices(work, 3072 if on_cpu() else 8192)
    x, y = jax.device_put((x, y))
    return Job(lambda: matmul(x, y), f"XLA product of {len(x):,} rows", amount=amount)


def window_statistics(work: Workload) -> Job:
    """Counts each pair of images once, an exponential as one, and the banded product as dense."""
    problem = problems.windows(work, _LEVEL, _WINDOW)
    maps, labels = jax.device_put((problem.maps, problem.labels))
    (images, height, width), (rows, columns) = maps.shape, problem.grid
    running_sums = 3 * width * (height + rows - 1)
    of_pair = running_sums + rows * columns * (2 * width + 3)
    return Job(
        lambda: statistics.window_statistics(
            maps, labels, problem.gamma, classes=problem.classes, window=_WINDOW
        ),
        f"window statistics, {problem}",
        amount=(of_pair * images * (images + 1) / 2e9, GFLOP),
    )


def summed_windows(work: Workload) -> Job:
    """The face kernel between two sets of images. Counts only its matrix products."""
    problem = problems.windows(work, _LEVEL, _WINDOW)
    x, y = jax.device_put((problem.maps, problem.maps[::-1]))
    corners = sliding_regions(x.shape[1:], _WINDOW)
    corners = corners[np.arange(_TERMS) * len(corners) // _TERMS]
    terms = face_kernel.Terms(corners, np.full(_TERMS, problem.gamma), np.ones(_TERMS))
    return Job(
        lambda: face_kernel.face_kernel(x, y, terms, window=_WINDOW),
        f"face kernel of {_TERMS} terms, {problem}",
        amount=(2 * _TERMS * len(x) * len(y) * _WINDOW[0] * _WINDOW[1] / 1e9, GFLOP),
    )
