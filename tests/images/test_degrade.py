import numpy as np
import pytest

from fkjax.images import degrade

GREY = np.full((8, 40, 20), 100, np.uint8)


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (degrade.shrink, {"factor": 3}),
        (degrade.blur, {"sigma": 1}),
        (degrade.noise, {"sigma": 50}),
        (degrade.jpeg, {"quality": 10}),
        (degrade.side_light, {}),
        (degrade.cover_eyes, {}),
        (degrade.cover_mouth, {}),
        (degrade.cover_block, {}),
        (degrade.shift, {"right": 2}),
    ],
)
def test_returns_a_repeatable_copy_in_range(rng, function, options):
    images = rng.uniform(0, 255, (3, 17, 12)).astype(np.float32)
    original = images.copy()
    result = function(images, **options)
    assert (result.shape, result.dtype) == (images.shape, np.float32)
    assert 0 <= result.min() <= result.max() <= 255
    assert abs(result - images).mean() > 5
    np.testing.assert_array_equal(images, original)
    np.testing.assert_array_equal(function(images, **options), result)


def test_shrinking_averages_a_chessboard_away():
    board = 200 * (np.indices((1, 8, 12)).sum(0) % 2)
    np.testing.assert_allclose(degrade.shrink(board, factor=2), 100)


def test_blur_spreads_a_point_by_sigma_within_its_image():
    images = np.zeros((2, 21, 21))
    images[0, 10, 10] = 255
    blurred = degrade.blur(images, sigma=2)
    assert blurred[0].sum(0) @ np.arange(-10, 11) ** 2 / 255 == pytest.approx(4, rel=0.01)
    assert not blurred[1].any()


def test_noise_has_the_given_spread_and_follows_the_seed():
    noisy = degrade.noise(GREY, sigma=10)
    assert noisy.std() == pytest.approx(10, rel=0.03)
    assert (noisy != degrade.noise(GREY, sigma=10, seed=1)).any()


def test_best_jpeg_quality_is_nearly_lossless(rng):
    images = rng.integers(256, size=(2, 16, 16))
    np.testing.assert_allclose(degrade.jpeg(images, quality=100), images, atol=2)


def test_side_light_comes_from_either_side():
    lit = degrade.side_light(GREY, strength=0.8)
    edges = lit[:, 20, [0, -1]]
    np.testing.assert_allclose(np.sort(edges), np.tile([20, 140], (8, 1)), atol=3)
    assert set(edges.argmax(1)) == {0, 1}


def test_covers_hide_the_stated_places():
    for cover, rows in [(degrade.cover_eyes, range(10, 20)), (degrade.cover_mouth, range(26, 40))]:
        np.testing.assert_array_equal(np.flatnonzero(cover(GREY).sum((0, 2)) == 0), rows)
    hidden = degrade.cover_block(GREY, share=0.25) == 0
    np.testing.assert_array_equal(hidden.mean((1, 2)), 0.25)
    assert (hidden[0] != hidden[1]).any()


def test_shift_repeats_the_edge():
    shifted = degrade.shift([[[1, 2, 3], [4, 5, 6]]], right=1, down=-1)
    np.testing.assert_array_equal(shifted, [[[4, 4, 5], [4, 4, 5]]])


def test_refuses_bad_input():
    with pytest.raises(ValueError, match="Rescale"):
        degrade.jpeg(GREY * 100.0, quality=50)
    with pytest.raises(ValueError, match="height, width"):
        degrade.blur(GREY[0], sigma=1)
    with pytest.raises(ValueError, match="share"):
        degrade.cover_block(GREY, share=20)
