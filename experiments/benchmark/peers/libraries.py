"""Other people's libraries, called as their manuals show. Each needs `fkjax[benchmark]`."""

import functools
import importlib
import warnings
from typing import Any

import numpy as np

from experiments.benchmark import problems
from experiments.benchmark.case import Job
from experiments.benchmark.workload import Workload


def lbph(work: Workload, trained: bool) -> Job:
    """OpenCV's LBPH with its default parameters, perhaps already `trained`. Answers its error."""
    model = importlib.import_module("cv2.face").LBPHFaceRecognizer_create()
    gallery, probes = work.part("gallery"), work.part("probes")
    train = functools.partial(model.train, list(gallery.images), gallery.labels)
    if trained:
        train()

    def run() -> np.ndarray:
        if not trained:
            train()
        return np.array([model.predict(image)[0] for image in probes.images])

    return Job(run, answer=probes.error, once=True)


def phase_congruency(work: Workload) -> Job:
    """phasepack with fkjax's four scales. Pooling its orientations is not timed."""
    with warnings.catch_warnings(action="ignore"):  # It would prefer pyFFTW.
        from phasepack import phasecong

    images = work.exactly(problems.PHASE_IMAGES).images.astype(np.float32)

    def run() -> list[Any]:
        for image in images[problems.PHASE_COMPARED :]:
            phasecong(image, nscale=4)
        return [phasecong(image, nscale=4) for image in images[: problems.PHASE_COMPARED]]

    def pooled(results: list[Any]) -> np.ndarray:
        return np.stack([np.average(own, 0, np.abs(z).sum(1)) for *_, own, z, _ in results])

    return Job(run, answer=pooled, once=True)


def kpca(work: Workload, components: int | None, solver: str) -> Job:
    """scikit-learn's KernelPCA."""
    from sklearn.decomposition import KernelPCA

    problem, _ = problems.whole_faces(work)
    vectors = problem.maps.reshape(len(problem.maps), -1)
    count = components and work.scaled(components, 4)
    model = KernelPCA(count, kernel="rbf", gamma=problem.gamma, eigen_solver=solver, random_state=0)
    return Job(lambda: model.fit_transform(vectors), answer=problems.products, once=True)


def gda(work: Workload) -> Job:
    """scikit-learn's KernelPCA, and its LDA on the components above GDA's cutoff."""
    from sklearn.decomposition import KernelPCA
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    problem, cutoff = problems.whole_faces(work)
    vectors = problem.maps.reshape(len(problem.maps), -1)

    def run() -> np.ndarray:
        model = KernelPCA(kernel="rbf", gamma=problem.gamma)
        points = model.fit_transform(vectors)
        kept = model.eigenvalues_ > cutoff * model.eigenvalues_[0]
        return LinearDiscriminantAnalysis().fit_transform(points[:, kept], problem.labels)

    return Job(run, answer=problems.span, once=True)


def matrix_product(work: Workload) -> Job:
    """BLAS on two large float32 matrices."""
    x, y, amount = problems.matrices(work, 3072)
    out = np.empty_like(x)
    return Job(lambda: np.matmul(x, y, out=out), f"BLAS product of {len(x):,} rows", amount=amount)
