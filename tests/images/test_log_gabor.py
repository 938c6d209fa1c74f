import numpy as np

from fkjax.images.log_gabor import angular_filters, radial_filters


def test_radial_filters_peak_at_their_wavelength_and_block_the_mean():
    filters = radial_filters((32, 64), [4, 16])
    np.testing.assert_array_equal(filters[:, 0, :32].argmax(1), [16, 4])
    np.testing.assert_allclose(filters.max((1, 2)), 1, atol=1e-6)
    np.testing.assert_array_equal(filters[:, 0, 0], 0)


def test_angular_filters_turn_anticlockwise_and_pass_one_side():
    filters = angular_filters((16, 16), 4)
    np.testing.assert_allclose(filters[:, 0, 3], [1, 0.5, 0, 0], atol=1e-12)
    np.testing.assert_allclose(filters[:, -3, 0], [0, 0.5, 1, 0.5], atol=1e-12)
