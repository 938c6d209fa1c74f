import jax
import numpy as np
import pytest

from fkjax.images.normalise import equalise, normalise, oval_mask
from tests import reference

MASK = reference.oval(12, 9)


@pytest.mark.parametrize("size", [(88, 72), (12, 9), (1, 1)])
def test_the_mask_is_the_inscribed_ellipse(size):
    np.testing.assert_array_equal(oval_mask(size), reference.oval(*size))


@pytest.mark.parametrize("mask", [MASK, None])
@pytest.mark.parametrize(
    ("stage", "oracle"), [(equalise, reference.equalise), (normalise, reference.normalise)]
)
def test_matches_the_reference_at_any_brightness_and_contrast(rng, stage, oracle, mask):
    inside = MASK | (mask is None)
    images = np.stack([rng.integers(0, top, (12, 9)) for top in (2, 37, 256)]).astype(np.float32)
    expected = [oracle(image, inside) for image in images]
    for changed in (images, images / 255, 40 * images - 3e6):
        np.testing.assert_allclose(stage(changed, mask), expected, atol=2e-6)


@pytest.mark.parametrize("stage", [equalise, normalise])
def test_pixels_outside_the_mask_do_not_count(rng, stage):
    images = rng.integers(0, 256, (3, 12, 9)).astype(np.float32)
    np.testing.assert_array_equal(stage(np.where(MASK, images, 1e9), MASK), stage(images, MASK))


def test_a_flat_image_becomes_zero_with_a_finite_gradient():
    flat = np.full((3, 12, 9), 0.1, np.float32)
    np.testing.assert_array_equal(normalise(equalise(flat, MASK), MASK), 0)
    assert np.isfinite(jax.grad(lambda images: normalise(images, MASK)[0, 5, 5])(flat)).all()


@pytest.mark.parametrize("stage", [equalise, normalise])
def test_refuses_wrong_shapes(stage):
    with pytest.raises(ValueError, match=r"\[images, height, width\]"):
        stage(np.ones((12, 9)))
    with pytest.raises(ValueError, match=r"mask must be \(12, 9\)"):
        stage(np.ones((3, 12, 9)), np.ones(9, bool))
