import functools

import numpy as np
import pytest

from fkjax.subspaces.ica import ica, ica_basis
from tests.lowering import assert_portable
from tests.subspaces.problems import LABELS, assert_same_distances, coordinates, people


def best_correlations(found, sources):
    return abs(np.corrcoef(found, sources)[: len(found), len(found) :]).max(0)


def test_architecture_two_recovers_independent_coordinates(rng):
    sources = rng.laplace(size=(400, 3))
    vectors = sources @ rng.normal(size=(3, 10))
    kernel = vectors @ vectors.T
    points = coordinates(ica(kernel, np.zeros(400, int), components=4), kernel)
    assert best_correlations(points.T[:3], sources.T).min() > 0.98
    np.testing.assert_array_equal(points[:, 3], 0)


def test_architecture_one_recovers_independent_basis_images(rng):
    sources = rng.laplace(size=(3, 2000))
    vectors = rng.normal(size=(20, 3)) @ sources
    kernel = vectors @ vectors.T
    subspace = ica(kernel, LABELS, components=3, architecture=1, vectors=vectors)
    basis = np.asarray(ica_basis(subspace, vectors))
    assert best_correlations(basis, sources).min() > 0.99
    rebuilt = coordinates(subspace, kernel) @ basis
    np.testing.assert_allclose(rebuilt, vectors - vectors.mean(0), atol=1e-3)


def test_architecture_one_ignores_padding_and_is_portable():
    train, probes = people()
    fit = functools.partial(ica, components=4, architecture=1)
    both, labels = np.vstack([train, probes]), np.append(LABELS, np.full(20, -1))
    assert_same_distances(
        coordinates(fit(both @ both.T, labels, vectors=both), probes @ both.T),
        coordinates(fit(train @ train.T, LABELS, vectors=train), probes @ train.T),
    )
    assert_portable(lambda x: ica_basis(fit(np.eye(20), LABELS, vectors=x), x), train)


def test_architecture_one_needs_vectors():
    with pytest.raises(ValueError, match="vectors"):
        ica(np.eye(20), LABELS, components=3, architecture=1)
