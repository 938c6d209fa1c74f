import numpy as np
import pytest

from fkjax.kernels.statistics import window_statistics
from tests import reference


def expected(maps, labels, sigmas, window, stride):
    corners, real = reference.corners(maps.shape[1:], window, stride), labels >= 0
    kernels = (
        reference.kernel(maps[real], maps[real], corner, window, sigma)
        for corner, sigma in zip(corners, sigmas.ravel(), strict=True)
    )
    means = np.array([reference.class_means(kernel, labels[real]) for kernel in kernels])
    return means.reshape(*sigmas.shape, 2, -1)


@pytest.mark.parametrize(
    ("shape", "window", "stride"),
    [
        pytest.param((14, 9, 8), (3, 4), 1, id="plain"),
        pytest.param((14, 9, 8, 3), (4, 3), 2, id="channels and a stride"),
        pytest.param((14, 9, 8), (2, 8), 3, id="a stride past the window"),
        pytest.param((14, 9, 8), (9, 8), 1, id="the whole map"),
        pytest.param((263, 5, 4), (3, 2), 1, id="several uneven tiles"),
    ],
)
def test_matches_the_reference_on_shuffled_uneven_padded_classes(rng, shape, window, stride):
    grid = [(shape[i + 1] - window[i]) // stride + 1 for i in (0, 1)]
    for _ in range(3):
        labels = rng.permutation(np.r_[-1:4, rng.integers(-1, 3, shape[0] - 5)])
        maps = rng.normal(size=shape).astype(np.float32)
        maps[labels < 0] = 1e3
        sigmas = rng.uniform(0.7, 2, grid) * np.sqrt(np.prod([*window, *shape[3:]]))
        result = window_statistics(
            maps, labels, 1 / (2 * sigmas**2), classes=4, window=window, stride=stride
        )
        np.testing.assert_allclose(result, expected(maps, labels, sigmas, window, stride), 2e-5)


def test_an_absent_class_has_zero_means(rng):
    labels, maps = np.arange(14) % 2 * 3, rng.normal(size=(14, 9, 8)).astype(np.float32)
    sigmas = np.full((7, 5), 3.0)
    result = window_statistics(
        maps, labels, 1 / (2 * sigmas**2), classes=4, window=(3, 4), stride=1
    )
    np.testing.assert_array_equal(result[..., 1:3], 0)
    np.testing.assert_allclose(result[..., ::3], expected(maps, labels, sigmas, (3, 4), 1), 2e-5)


def test_a_loud_row_leaves_no_trace_in_the_quiet_windows_below_it(rng):
    labels, maps = np.arange(14) % 4, rng.normal(size=(14, 9, 8)).astype(np.float32)
    maps[:, 0] *= 255
    sigmas = np.full((7, 5), 3.0)
    result = window_statistics(
        maps, labels, 1 / (2 * sigmas**2), classes=4, window=(3, 4), stride=1
    )
    np.testing.assert_allclose(result[1:], expected(maps, labels, sigmas, (3, 4), 1)[1:], 1e-3)
