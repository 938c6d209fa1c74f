import numpy as np
import pytest
from scipy import ndimage

from fkjax.images.flow import optical_flow
from tests.lowering import assert_portable


@pytest.fixture
def reference(rng):
    return 128 + 400 * ndimage.gaussian_filter(rng.normal(size=(48, 40)), 2.5)


def test_finds_a_known_shift(reference):
    shifts = np.array([[0.0, 0.0], [0.5, -0.3], [0.0, 1.0]])
    images = np.stack([ndimage.shift(reference, shift, mode="nearest") for shift in shifts])
    flow = np.asarray(optical_flow(images, reference))
    np.testing.assert_allclose(np.median(flow, (1, 2)), shifts, atol=0.06)
    np.testing.assert_allclose(optical_flow(images / 255, reference / 255), flow, atol=1e-3)
    assert_portable(optical_flow, images, reference)


def test_a_flat_occluder_does_not_read_as_still(reference):
    image = reference.copy()
    image[:16] = 0
    speed = np.linalg.norm(optical_flow(image[None], reference)[0], axis=-1)
    assert speed[:12].mean() > 1
    assert speed[30:].max() < 1e-3


def test_a_flat_reference_gives_no_flow(reference):
    np.testing.assert_array_equal(optical_flow(reference[None], np.ones_like(reference)), 0)


def test_refuses_a_reference_of_another_size(reference):
    with pytest.raises(ValueError, match="reference"):
        optical_flow(reference[None], reference.T)
