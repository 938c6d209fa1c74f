import itertools

import numpy as np
import pytest
from scipy import ndimage
from scipy.special import expit

from fkjax.images import descriptors, whitening
from fkjax.images.log_gabor import angular_filters, radial_filters
from tests.recognition.people import orl


def blur(image, sigma):
    return ndimage.gaussian_filter(image, sigma, mode="nearest", radius=int(4 * sigma + 1))


def derivative(logs, sigma, down, across):
    taps = [1], [-0.5, 0, 0.5], [1, -2, 1]
    smooth = blur(np.pad(logs, 8, mode="edge"), sigma)
    return ndimage.correlate(smooth, np.outer(taps[down], taps[across]))[8:-8:2, 8:-8:2]


def relative(responses, sizes):
    return responses / (blur(sizes, 2) + 0.1 * sizes.mean())


def cells(responses, floor=1.0):
    result = np.empty((15, 12, len(responses)))
    rows, columns = np.indices((44, 36))
    for r, c in np.ndindex(15, 12):
        y, x = rows + 0.5 - (r + 0.5) * 44 / 15, columns + 0.5 - (c + 0.5) * 3
        weights = np.exp(-(y**2 + x**2) / 4.5) * (abs(y) <= 6) * (abs(x) <= 6)
        result[r, c] = (np.asarray(responses) * weights).sum((1, 2)) / weights.sum()
    lengths = np.linalg.norm(result, axis=2, keepdims=True)
    return np.sqrt(result / (lengths + floor * lengths.mean()))


def gradient_orientations(image):
    x, y = (derivative(np.log(image + 8), 1.0, *order) for order in ((0, 1), (1, 0)))
    gaps = abs(
        (np.arctan2(y, x) - np.arange(8)[:, None, None] * np.pi / 4 + np.pi) % (2 * np.pi) - np.pi
    )
    return cells(np.hypot(x, y) * np.sin(np.maximum(np.pi / 4 - gaps, 0)) * 2**0.5, 0.3)


def ridges(image):
    xx, yy, xy = (derivative(np.log(image + 2), 1.2, *o) for o in ((0, 2), (2, 0), (1, 1)))
    angles = np.arange(4)[:, None, None] * np.pi / 4
    curves = xx * np.cos(angles) ** 2 + yy * np.sin(angles) ** 2 + xy * np.sin(2 * angles)
    return cells(np.maximum(relative(np.r_[curves, -curves], abs(curves).mean(0)), 0))


def sign_codes(image):
    gains = {(0, 1): 1, (1, 0): 1, (0, 2): 3, (2, 0): 3, (1, 1): 6}
    five = np.stack([g * derivative(np.log(image + 2), 1.2, *o) for o, g in gains.items()])
    five = relative(five, np.linalg.norm(five, axis=0))
    signs = np.array(list(itertools.product([1, -1], repeat=5)))[:, ::-1, None, None]
    return cells(expit(8 * signs * five).prod(1) * np.linalg.norm(five, axis=0) ** 0.5)


def gabor_magnitudes(image):
    bank = radial_filters((88, 72), [3.5, 7])[:, None] * angular_filters((88, 72), 8)
    sizes = abs(np.fft.ifft2(np.fft.fft2(np.log(image + 2)) * bank)).reshape(16, 88, 72)[
        :, ::2, ::2
    ]
    return cells(relative(sizes, sizes.mean(0)))


@pytest.mark.parametrize("oracle", [gradient_orientations, ridges, sign_codes, gabor_magnitudes])
def test_agrees_with_scipy_and_gives_zeros_for_a_flat_image(oracle):
    face = orl()[0, 0].astype(float)
    ours = getattr(descriptors, oracle.__name__)(np.stack([face, np.full_like(face, 77)]))
    np.testing.assert_allclose(ours[0], oracle(face), atol=1e-3)
    assert not ours[1].any()


def test_odd_sizes_give_every_descriptor_the_same_cells(rng):
    images = rng.uniform(0, 255, (1, 25, 19))
    assert descriptors.gabor_magnitudes(images).shape == (1, 5, 4, 16)
    assert descriptors.ridges(images).shape == (1, 5, 4, 8)


def test_whitening_keeps_the_strongest_axes_and_evens_them_out(rng):
    axes = np.linalg.qr(rng.normal(size=(4, 4)))[0]
    maps = 9 + rng.normal(size=(400, 3, 3, 4)) * [4, 2, 0.1, 0.1] @ axes
    mean, basis = map(np.asarray, whitening.learn_whitening(maps, channels=2))
    assert abs(axes[2:] @ basis).max() < 0.01 * abs(basis).max()
    projected = ((maps - mean) @ basis).reshape(-1, 2)
    assert projected.var(0).max() / projected.var(0).min() < 1.05
    lengths = np.linalg.norm(projected, axis=1, keepdims=True)
    assert lengths.mean() == pytest.approx(1, abs=1e-4)
    ours = whitening.whiten(maps, mean, basis).reshape(-1, 2)
    np.testing.assert_allclose(ours, projected / (lengths + 0.1), atol=1e-4)
