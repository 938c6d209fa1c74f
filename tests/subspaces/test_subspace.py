"""What every subspace promises."""

import jax
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from fkjax.subspaces.ckfd import ckfd
from fkjax.subspaces.fisher import fisher, kfd
from fkjax.subspaces.gda import gda
from fkjax.subspaces.ica import ica
from fkjax.subspaces.kpca import kpca
from fkjax.subspaces.subspace import membership, project
from tests.lowering import assert_portable
from tests.subspaces.problems import LABELS, assert_same_distances, coordinates, gaussian, people

METHODS = {
    "kpca": lambda k, y, c: kpca(k, y, components=6),
    "gda": lambda k, y, c: gda(k, y, classes=c),
    "fisher": lambda k, y, c: fisher(k, y, classes=c),
    "regular": lambda k, y, c: ckfd(k, y, classes=c)[0],
    "irregular": lambda k, y, c: ckfd(k, y, classes=c)[1],
    "kfd": lambda k, y, c: kfd(k, y.clip(max=1)),
    "ica": lambda k, y, c: ica(k, y, components=6),
}
each_method = pytest.mark.parametrize("fit", METHODS.values(), ids=METHODS)


@each_method
def test_padding_and_empty_classes_change_nothing(rng, fit):
    train, probes = people()
    kernel, rows = gaussian(train, train), gaussian(probes, train)
    places = np.sort(rng.choice(26, 20, replace=False))
    labels, padded = np.full(26, -1), np.full((26, 26), np.nan)
    labels[places], padded[np.ix_(places, places)] = LABELS + (LABELS > 2), kernel
    padded_rows = rng.normal(size=(20, 26))
    padded_rows[:, places] = rows
    assert_same_distances(
        coordinates(fit(padded, labels, 7), padded_rows), coordinates(fit(kernel, LABELS, 5), rows)
    )


@each_method
def test_degenerate_problems_stay_finite(fit):
    train, _ = people()
    kernel, twins = gaussian(train, train), train[np.arange(20) % 4]
    for matrix, labels in [
        (gaussian(twins, twins), LABELS),
        (gaussian(train[LABELS], train[LABELS]), LABELS),
        (kernel, np.where(np.arange(20) < 5, np.arange(20), -1)),
        (kernel, 0 * LABELS),
        (kernel, 0 * LABELS - 1),
    ]:
        assert np.isfinite(coordinates(fit(matrix, labels, 5), matrix)).all()
    for constant in (0, 0.3, 1):
        subspace = fit(np.full((20, 20), constant, float), LABELS, 5)
        assert np.isfinite(coordinates(subspace, kernel)).all()


@pytest.mark.parametrize("name", ["kpca", "gda", "fisher", "irregular", "ica"])
def test_one_image_each_finds_the_right_neighbour(name):
    train, probes = people()
    labels = np.where(np.diff(LABELS, prepend=-1), LABELS, -1)
    subspace = METHODS[name](gaussian(train, train), labels, 5)
    gallery = coordinates(subspace, gaussian(train[labels >= 0], train))
    nearest = cdist(coordinates(subspace, gaussian(probes, train)), gallery).argmin(1)
    np.testing.assert_array_equal(nearest, LABELS)


@each_method
def test_is_portable(fit):
    assert_portable(lambda k, y: project(fit(k, y, 5), k), np.eye(20, dtype=np.float32), LABELS)


@pytest.mark.parametrize("name", ["gda", "fisher", "regular"])
def test_float32_agrees_with_float64(name):
    train, probes = people()
    kernel, rows = gaussian(train, train), gaussian(probes, train)
    with jax.enable_x64(True):
        exact = project(METHODS[name](kernel, LABELS, 5), rows)
    assert exact.dtype == np.float64
    assert_same_distances(coordinates(METHODS[name](kernel, LABELS, 5), rows), np.asarray(exact))


def test_padding_belongs_to_no_class():
    np.testing.assert_array_equal(membership(np.array([1, -1]), 2), [[0, 1], [0, 0]])


def test_refuses_a_wrong_shape_and_a_mask_for_labels():
    with pytest.raises(ValueError, match="with themselves"):
        gda(np.ones((20, 3)), LABELS, classes=5)
    with pytest.raises(ValueError, match="integers"):
        kpca(np.eye(20), LABELS > 0, components=2)
