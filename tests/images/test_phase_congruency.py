import numpy as np
import pytest
from scipy import ndimage

from fkjax.images.phase_congruency import phase_congruency, threaded_phase_congruency
from tests.lowering import assert_portable

pytestmark = pytest.mark.filterwarnings(r"ignore:\s*Module 'pyfftw'")


def scene(rng, size):
    blobs = ndimage.gaussian_filter(rng.normal(size=size), 3) > 0
    return 60 + 120 * blobs + rng.normal(0, 4, size)


def oracle(image):
    """Returns phasepack's congruency and summed amplitude, each [height, width, orientations]."""
    import phasepack  # Here, where its warning on import is filtered.

    *_, congruency, responses, _ = phasepack.phasecong(image, nscale=4)
    return np.stack(congruency, -1), np.moveaxis(np.abs(responses).sum(1), 0, -1)


@pytest.mark.parametrize("size", [(32, 24), (31, 25)])
def test_each_orientation_matches_phasepack(rng, size):
    image = scene(rng, size)
    expected, _ = oracle(image)
    assert expected.max() > 0.5
    np.testing.assert_allclose(phase_congruency(image[None], pooled=False)[0], expected, atol=2e-5)


def test_threads_pool_by_amplitude_and_keep_the_order(rng):
    images = np.stack([scene(rng, (32, 24)) for _ in range(19)])
    expected = [np.average(pc, -1, weights) for pc, weights in map(oracle, images)]
    np.testing.assert_allclose(threaded_phase_congruency(images), expected, atol=2e-5)


def test_flat_images_give_zeros():
    images = np.linspace(0, 255, 16, dtype=np.float32)[:, None, None] + np.zeros((32, 24))
    np.testing.assert_array_equal(threaded_phase_congruency(images), 0)


@pytest.mark.parametrize("count", [0, 16])
def test_no_images_or_just_one_chunk_give_an_ordinary_array(count):
    maps = threaded_phase_congruency(np.zeros((count, 32, 24)))
    assert maps.shape == (count, 32, 24) and maps.flags.writeable


def test_is_portable():
    assert_portable(phase_congruency, np.zeros((2, 8, 8), np.float32))


@pytest.mark.parametrize("function", [phase_congruency, threaded_phase_congruency])
def test_refuses_a_single_image(function):
    with pytest.raises(ValueError, match="images, height, width"):
        function(np.zeros((8, 8)))
