import numpy as np
import pytest
import pywt

from fkjax.images.wavelets import fuse, haar, inverse_haar
from tests.lowering import assert_portable


def decompose(images):
    return pywt.wavedec2(images, "haar", "periodization", level=2)


@pytest.mark.parametrize("shape", [(2, 12, 8), (2, 13, 10)])
def test_transform_matches_pywavelets_and_inverts(rng, shape):
    images = rng.normal(size=shape)
    wavelets = haar(images)
    actual = [wavelets.approximation, *wavelets.details]
    for ours, theirs in zip(actual, decompose(images), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)
    np.testing.assert_allclose(inverse_haar(wavelets)[:, : shape[1]], images, atol=1e-5)


@pytest.mark.parametrize("shape", [(2, 12, 8), (2, 13, 10)])
def test_fusion_matches_pywavelets(rng, shape):
    a, b = rng.normal(size=(2, *shape))
    first, second = decompose(a), decompose(b)
    merged = [(first[0] + second[0]) / 2]
    for x, y in zip(first[1:], second[1:], strict=True):
        merged.append(tuple(np.where(np.abs(x) >= np.abs(y), x, y)))
    expected = pywt.waverec2(merged, "haar", "periodization")[:, : shape[1]]
    np.testing.assert_allclose(fuse(a, b), expected, atol=1e-5)
    assert_portable(fuse, a, b)


def test_refuses_bands_of_different_sizes():
    with pytest.raises(ValueError, match="Resize"):
        fuse(np.zeros((1, 8, 8)), np.zeros((1, 8, 4)))
