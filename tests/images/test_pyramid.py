import numpy as np
import pytest
from scipy import ndimage

from fkjax.images.pyramid import gaussian_pyramid, pool, smear
from tests import reference


@pytest.mark.parametrize(("size", "coarsest"), [((88, 72), (22, 18)), ((11, 5), (3, 2))])
def test_the_pyramid_matches_the_reference(rng, size, coarsest):
    images = rng.integers(0, 256, (2, *size), np.uint8)
    coarse, middle, fine = gaussian_pyramid(images)
    assert coarse.shape == (2, *coarsest)
    np.testing.assert_array_equal(fine, images)
    np.testing.assert_allclose(middle[1], reference.halve(images[1]), rtol=1e-6)
    np.testing.assert_allclose(coarse[1], reference.halve(reference.halve(images[1])), rtol=1e-6)


@pytest.mark.parametrize(("sigma", "step"), [(2.0, 4), (0.8, 1), (1.5, 3)])
def test_pooling_is_a_gaussian_mean_around_each_cell(rng, sigma, step):
    image = rng.random((14, 12))
    expected = np.empty((-(-14 // step), 12 // step))
    sides = np.divide(image.shape, expected.shape)
    for cell in np.ndindex(expected.shape):
        offsets = np.moveaxis(np.indices(image.shape), 0, 2) + 0.5 - (np.array(cell) + 0.5) * sides
        weights = np.exp(-(offsets**2).sum(2) / (2 * sigma**2)) * (abs(offsets) <= 4 * sigma).all(2)
        expected[cell] = np.average(image, weights=weights)
    np.testing.assert_allclose(pool(image, sigma=sigma, step=step), expected, rtol=1e-5)


def test_a_narrow_pool_takes_the_nearest_pixels(rng):
    image = rng.random((6, 4))
    pooled = pool(image, sigma=0.01, step=2)
    np.testing.assert_allclose(pooled[:, 0], [image[r : r + 2, :2].mean() for r in (0, 2, 4)], 1e-6)


def test_a_smear_is_a_gaussian_blur_across_and_a_quarter_as_far_down(rng):
    maps = rng.random((2, 9, 24, 2))
    np.testing.assert_allclose(smear(maps, 0.0), maps, atol=1e-6)
    for sigma, atol in [(4.0, 3e-3), (8.0, 1e-6)]:  # A sampled Gaussian of one cell aliases.
        sigmas = 0, sigma / 4, sigma, 0
        expected = ndimage.gaussian_filter(maps, sigmas, mode="reflect", truncate=8)
        np.testing.assert_allclose(smear(maps, sigma), expected, atol=atol)


def test_refuses_impossible_settings():
    with pytest.raises(ValueError, match="levels must be at least 1"):
        gaussian_pyramid(np.ones((4, 4)), levels=0)
    with pytest.raises(ValueError, match="sigma must be positive"):
        pool(np.ones((4, 4)), sigma=0.0)
