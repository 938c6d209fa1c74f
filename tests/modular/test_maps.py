import numpy as np
from scipy.ndimage import gaussian_filter

from fkjax.modular.maps import local_contrast
from tests.lowering import assert_portable


def test_local_contrast_agrees_with_scipy_away_from_the_edges(rng):
    image = rng.uniform(0, 255, (40, 40))
    detail = image - gaussian_filter(image, 2)
    expected = detail / np.sqrt(gaussian_filter(detail**2, 2) + 0.25)
    np.testing.assert_allclose(local_contrast(image)[16:24, 16:24], expected[16:24, 16:24], 0, 1e-4)
    assert_portable(local_contrast, image.astype("f"))


def test_local_contrast_ignores_gain_and_offset_and_is_zero_where_flat(rng):
    image = rng.uniform(0, 255, (40, 40))
    np.testing.assert_allclose(local_contrast(image / 3 + 50), local_contrast(image), atol=5e-3)
    np.testing.assert_allclose(local_contrast(np.full((40, 40), 200.0)), 0, atol=1e-3)
