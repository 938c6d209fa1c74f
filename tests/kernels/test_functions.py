import functools

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise

from fkjax.kernels import functions
from tests.lowering import assert_portable

CASES = [
    (functions.linear_kernel, pairwise.linear_kernel),
    (
        functools.partial(functions.gaussian_kernel, sigma=2.0, correction=0.25),
        functools.partial(pairwise.rbf_kernel, gamma=1 / 32),
    ),
    (
        functools.partial(functions.polynomial_kernel, degree=3, offset=0.5, scale=0.3),
        functools.partial(pairwise.polynomial_kernel, degree=3, coef0=0.5, gamma=0.3),
    ),
]


@pytest.mark.parametrize(("kernel", "oracle"), CASES)
def test_matches_scikit_learn(rng, kernel, oracle):
    x, y = rng.normal(size=(5, 7)), rng.normal(size=(6, 7))
    np.testing.assert_allclose(kernel(x, y), oracle(x, y), rtol=1e-5, atol=1e-5)
    assert_portable(kernel, x, y)


def test_distances_survive_a_large_offset(rng):
    x = (1e4 + rng.normal(size=(6, 50))).astype(np.float32)
    distances = functions.squared_distances(x, x)
    np.testing.assert_allclose(distances, cdist(x, x, "sqeuclidean"), atol=1e-3)
    assert distances.min() >= 0


def test_bytes_do_not_overflow_and_zero_sigma_gives_ones():
    x = np.full((2, 3), 200, np.uint8)
    np.testing.assert_array_equal(functions.linear_kernel(x, x), 120_000)
    np.testing.assert_array_equal(functions.gaussian_kernel(x, x, sigma=0), 1)


def test_refuses_rows_of_different_lengths():
    with pytest.raises(ValueError, match="one row"):
        functions.squared_distances(np.ones((2, 1)), np.ones((2, 3)))


def test_a_large_set_with_itself(rng):
    x = rng.normal(size=(1027, 3))
    expected = ((x[:, None] - x[None]) ** 2).sum(2)
    np.testing.assert_allclose(functions.squared_distances(x), expected, atol=1e-4)
