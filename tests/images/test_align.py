import numpy as np
from PIL import Image

from fkjax.images.align import align, crop, eye_places
from tests.lowering import assert_portable


def test_a_quadratic_is_sampled_where_the_similarity_says():
    y, x = np.mgrid[:200, :200]
    eyes = np.array([[80.5, 70.0], [121.0, 82.25]])
    (t1, t2), (e1, e2) = np.array(eye_places((88, 72))) @ [1, 1j], eyes @ [1, 1j]
    source = e1 + (x[:88, :72] + 1j * y[:88, :72] - t1) * (e2 - e1) / (t2 - t1)
    expected = np.dstack([source.real**2 / 100, source.imag])
    for order in (eyes, eyes[::-1]):
        np.testing.assert_allclose(align(np.dstack([x**2 / 100, y]), order), expected, atol=1e-3)


def test_flat_images_stay_flat_beyond_their_edge():
    flat = np.array(Image.new("L", (9, 9), 77))
    np.testing.assert_array_equal(align(flat, np.array([[0, 0], [8, 3]])), 77)


def test_crop(rng):
    image = rng.random((8, 10), np.float32)
    np.testing.assert_array_equal(crop(image, size=(4, 4)), image[2:6, 3:7])
    outside = crop(image, size=(3, 3), corner=np.array([-1, 8]))
    np.testing.assert_array_equal(outside, np.pad(image, 1, "edge")[:3, 9:])


def test_portable():
    image = np.zeros((20, 20), np.float32)
    assert_portable(align, image, np.eye(2, dtype=np.float32))
    assert_portable(lambda image: crop(image, size=(4, 4)), image)
