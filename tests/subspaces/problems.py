"""A small problem, and float64 helpers, shared by the subspace tests."""

import numpy as np
from scipy.spatial.distance import cdist, pdist

from fkjax.subspaces.subspace import project

LABELS = np.repeat(np.arange(5), [3, 4, 5, 4, 4])


def people(dims=30):
    """Returns 20 training vectors with LABELS, and 20 probes, away from the origin."""
    rng = np.random.default_rng(0)
    return 1 + rng.normal(size=(5, dims))[LABELS] + 0.7 * rng.normal(size=(2, 20, dims))


def gaussian(x, y):
    return np.exp(-cdist(x, y, "sqeuclidean") / (2 * x.shape[1]))


def coordinates(subspace, rows):
    return np.asarray(project(subspace, rows), np.float64)


def assert_same_distances(actual, expected, tolerance=1e-3):
    expected = pdist(expected)
    np.testing.assert_allclose(pdist(actual), expected, atol=tolerance * expected.mean())
