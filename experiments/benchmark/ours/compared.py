"""fkjax's side of the work that has a peer. Inputs start on the host, as the peers' do."""

import itertools
import math

import jax
import numpy as np

from experiments.benchmark import problems
from experiments.benchmark.case import Job
from experiments.benchmark.problems import Windows
from experiments.benchmark.workload import Workload
from fkjax import criterion_map as map_of_criterion
from fkjax import fit, predict, recipes
from fkjax.images.phase_congruency import threaded_phase_congruency
from fkjax.kernels.functions import gaussian_kernel
from fkjax.kernels.regions import Size, grid_shape
from fkjax.recognition.sweep import sweep
from fkjax.selection.windows import select_windows
from fkjax.subspaces.gda import gda as fit_gda
from fkjax.subspaces.kpca import kpca as fit_kpca
from fkjax.subspaces.subspace import project


def _sigma(problem: Windows) -> float:
    return (2 * problem.gamma) ** -0.5


def criterion_map(work: Workload, level: int, window: Size, stride: int = 1) -> Job:
    """The kernel criterion of every window."""
    problem = problems.windows(work, level, window)
    count = math.prod(grid_shape(problem.maps.shape[1:], window, stride))
    return Job(
        lambda: map_of_criterion(
            problem.maps, problem.labels, window, _sigma(problem), stride=stride
        ),
        f"criterion_map, {problem}",
        np.asarray,
        (count, "windows"),
    )


def selection(work: Workload) -> Job:
    """Answers the criterion of the best subset of each size."""
    problem, size = problems.selection(work)
    maps, labels, classes, window, gamma = problem
    return Job(
        lambda: select_windows(maps, labels, gamma, classes=classes, window=window, size=size),
        f"choose {size} of {math.prod(problem.grid)}, {problem}",
        lambda chosen: np.asarray(chosen.scores),
    )


def protocol(work: Workload) -> Job:
    """Answers [settings, probes] labels. Each call starts from the 8-bit images."""
    gallery, probes, plan = work.part("gallery"), work.part("probes"), problems.protocol(work)
    grid = itertools.product(plan.configs, plan.levels, range(1, plan.features + 1))
    settings = [
        recipes.mrfk(levels, features, config, batch_size=plan.batch_size)
        for config, levels, features in grid
    ]

    def run() -> np.ndarray:
        swept = sweep(settings, gallery.images[..., None], gallery.labels, probes.images[..., None])
        return np.stack([scores.argmax(1) for _, scores in swept])

    return Job(run, f"MRFK study, one repeat of {len(settings)} settings", np.asarray)


def fit_and_predict(work: Workload) -> Job:
    """The default recipe, calibration included. Answers its error."""
    gallery, probes = work.part("gallery"), work.part("probes")
    return Job(
        lambda: predict(fit(*gallery), probes.images),
        f"default fit of {len(gallery.images):,} + predict of {len(probes.images):,} images",
        probes.error,
    )


def phase_congruency(work: Workload) -> Job:
    """Answers the first few images' congruency."""
    images = work.exactly(problems.PHASE_IMAGES).images
    return Job(
        lambda: threaded_phase_congruency(images),
        f"phase congruency, {len(images):,} images",
        lambda maps: maps[: problems.PHASE_COMPARED],
        (len(images), "images"),
    )


def _kernel(problem: Windows) -> jax.Array:
    vectors = jax.device_put(problem.maps.reshape(len(problem.maps), -1))
    return gaussian_kernel(vectors, sigma=_sigma(problem))


def kpca(work: Workload, components: int | None) -> Job:
    """The kernel, the subspace and the training images' coordinates."""
    problem, _ = problems.whole_faces(work)
    count = work.scaled(components, 4) if components else len(problem.maps)

    def run() -> jax.Array:
        kernel = _kernel(problem)
        return project(fit_kpca(kernel, components=count), kernel)

    return Job(run, f"KPCA, {len(problem.maps):,} images, {count:,} components", problems.products)


def gda(work: Workload) -> Job:
    """The kernel, the subspace and the training images' coordinates."""
    problem, cutoff = problems.whole_faces(work)

    def run() -> jax.Array:
        kernel = _kernel(problem)
        subspace = fit_gda(kernel, problem.labels, classes=problem.classes, cutoff=cutoff)
        return project(subspace, kernel)

    return Job(run, f"GDA, {len(problem.maps):,} images of {problem.classes} people", problems.span)
