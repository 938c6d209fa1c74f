import jax
import numpy as np
import pytest

from fkjax.kernels.face_kernel import (
    Terms,
    face_kernel,
    mean_distances,
    resolution_correction,
    window_kernel,
)
from tests import reference

WINDOW = (3, 4)
CORNERS, SIGMAS, WEIGHTS = np.array([[0, 0], [4, 2], [1, 2]]), np.array([3, 5, 4]), [1, 0.5, 2]
TERMS = Terms(CORNERS, 1 / (2 * SIGMAS**2), np.array(WEIGHTS))


@pytest.fixture
def maps(rng):
    return rng.normal(size=(5, 7, 6, 2)), rng.normal(size=(4, 7, 6, 2))


def summed(x, y):
    terms = zip(CORNERS, SIGMAS, WEIGHTS, strict=True)
    return sum(weight * reference.kernel(x, y, c, WINDOW, sigma) for c, sigma, weight in terms)


@pytest.mark.parametrize("windows", reference.TABLE_5_1.values())
def test_the_resolution_correction_is_equation_4_5(windows):
    for level, (window, ratio) in enumerate(zip(windows, (1, 1 / 4, 1 / 16), strict=True)):
        size = 22 * 2**level, 18 * 2**level
        assert resolution_correction(window, windows[0]) == ratio
        assert reference.correction(size, window, (22, 18), windows[0]) == ratio


def test_the_correction_makes_an_enlarged_window_give_the_same_kernel(maps):
    x, y = maps
    larger = [a.repeat(2, 1).repeat(2, 2) for a in maps]
    gamma = resolution_correction((6, 8), WINDOW) / (2 * 3.0**2)
    kernel = window_kernel(*larger, np.array([2, 4]), gamma, window=(6, 8))
    np.testing.assert_allclose(kernel, reference.kernel(x, y, (1, 2), WINDOW, 3.0), rtol=1e-5)


@pytest.mark.parametrize("offset", [0, 1000])
def test_is_the_weighted_sum_of_its_windows(maps, offset):
    x, y = ((a + offset).astype(np.float32) for a in maps)
    np.testing.assert_allclose(face_kernel(x, y, TERMS, window=WINDOW), summed(x, y), rtol=1e-5)


def test_a_linear_window_is_a_scaled_product(maps):
    x, y = (reference.cut(a, (4, 2), WINDOW) for a in maps)
    kernel = window_kernel(*maps, CORNERS[1], 0.5, window=WINDOW, linear=True)
    np.testing.assert_allclose(kernel, 0.5 * x @ y.T, atol=1e-5)


def test_the_gradient_of_a_weight_is_its_kernel(maps):
    def total(weights):
        return face_kernel(*maps, TERMS._replace(weights=weights), window=WINDOW).sum()

    kernels = [reference.kernel(*maps, c, WINDOW, s) for c, s in zip(CORNERS, SIGMAS, strict=True)]
    np.testing.assert_allclose(jax.grad(total)(TERMS.weights), np.sum(kernels, (1, 2)), rtol=1e-5)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-12), (np.float32, 1e-5)])
def test_keeps_the_precision_of_the_maps_when_float64_is_enabled(maps, dtype, tolerance):
    with jax.enable_x64(True):
        kernel = face_kernel(*(a.astype(dtype) for a in maps), TERMS, window=WINDOW)
    assert kernel.dtype == dtype
    np.testing.assert_allclose(np.asarray(kernel), summed(*maps), rtol=tolerance)


def test_mean_distances_match_all_pairs(maps):
    x = (maps[0] + 1000).astype(np.float32)
    expected = [reference.mean_distance(x, c, WINDOW) for c in reference.corners((7, 6), WINDOW, 2)]
    np.testing.assert_allclose(mean_distances(x, window=WINDOW, stride=2).ravel(), expected, 1e-5)
    np.testing.assert_array_equal(mean_distances(x[[0] * 5], window=WINDOW, stride=2), 0)
