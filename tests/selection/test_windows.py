import jax
import numpy as np
import pytest
from mlxtend.feature_selection import SequentialFeatureSelector
from sklearn.dummy import DummyClassifier

from fkjax.selection.criteria import CentredAlignment, KernelCriterion, ProjectionCriterion
from fkjax.selection.windows import select_windows
from tests import reference

WINDOW, SIGMA, SIZE = (3, 3), 3.0, 5
LABELS = np.array([2, 0, 1, 0, 3, 2, 0, 1, 3, 3, 1, 2])


def problem(seed):
    rng = np.random.default_rng(seed)
    maps = rng.normal(size=(4, 7, 6))[LABELS] * 0.7 + rng.normal(size=(12, 7, 6))
    return maps, reference.all_kernels(maps, WINDOW, SIGMA)


def select(maps, criterion, pool=range(20), fixed=0.0):
    selection = select_windows(
        maps,
        LABELS,
        1 / (2 * SIGMA**2),
        classes=4,
        window=WINDOW,
        size=SIZE,
        criterion=criterion,
        pool=np.isin(range(20), pool),
        fixed=fixed + np.zeros((12, 12)),
    )
    return jax.device_get(selection)


@pytest.mark.parametrize(
    ("criterion", "oracle"),
    [
        (KernelCriterion(), reference.kernel_criterion),
        (ProjectionCriterion(), reference.projection_criterion),
        (CentredAlignment(), reference.alignment),
    ],
)
def test_chooses_the_reference_windows_with_a_pool_and_a_fixed_kernel(criterion, oracle):
    for seed in range(4):
        maps, kernels = problem(seed)
        pool, fixed = range(seed, 20), problem(seed + 9)[1][0] * (seed % 2)
        selection = select(maps, criterion, pool, fixed)
        for size, subset in reference.search(kernels, LABELS, SIZE, pool, oracle, fixed).items():
            assert tuple(selection.subsets[size - 1, :size]) == subset
            merit = oracle(fixed + kernels[list(subset)].sum(0), LABELS)
            assert selection.scores[size - 1] == pytest.approx(merit, rel=1e-4)


def test_chooses_the_windows_that_mlxtend_does():
    maps, kernels = problem(0)

    def merit(estimator, columns, labels):
        return reference.kernel_criterion(kernels[columns[0]].sum(0), labels)

    peer = SequentialFeatureSelector(DummyClassifier(), SIZE, floating=True, scoring=merit, cv=0)
    peer.fit(np.tile(np.arange(20), (12, 1)), LABELS)
    for size, subset in enumerate(select(maps, KernelCriterion()).subsets, 1):
        assert tuple(subset[:size]) == peer.subsets_[size]["feature_idx"]
