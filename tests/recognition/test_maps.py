import numpy as np
import pytest

from fkjax.recognition.faces import prepare
from fkjax.recognition.maps import (
    Band,
    Function,
    Fused,
    Gabor,
    Given,
    Gradients,
    Intensity,
    PhaseCongruency,
)
from tests import reference
from tests.recognition.people import probes, training


def faces(*bands, **arrays):
    return prepare(np.stack(bands, 3), (88, 72), arrays)


@pytest.mark.parametrize("level", [1, 2, 3])
def test_intensity_is_the_thesiss_preprocessing(level):
    result = faces(training()).map(Intensity(level))
    np.testing.assert_allclose(result[..., 0], reference.pyramids(training())[level], atol=5e-6)


@pytest.mark.parametrize("kind", [Intensity(1), Gradients(), Gabor(), PhaseCongruency()], ids=str)
def test_each_image_and_band_is_mapped_on_its_own_and_a_blank_is_finite(kind):
    first, second = training()[:5], probes()[:5] * (np.arange(5) > 0)[:, None, None]
    both = faces(first, second)
    alone = [np.asarray(faces(band[::-1]).map(kind))[::-1] for band in (first, second)]
    assert np.isfinite(both.map(kind)).all()
    np.testing.assert_allclose(both.map(kind), np.concatenate(alone, 3), atol=1e-6)
    np.testing.assert_allclose(both.map(Band(kind, 1)), alone[1], atol=1e-6)


def test_fusing_a_band_with_itself_changes_nothing():
    twice = faces(training()[:3], training()[:3])
    np.testing.assert_array_equal(twice.map(Fused(Intensity(1))), twice.map(Band(Intensity(1), 0)))


def test_a_function_sees_the_pixels_once_and_a_mirror_flips_arrays_too(rng):
    calls, depth = [], rng.random((3, 4, 5), np.float32)
    kind = Function(lambda images: calls.append(images.dtype) or images[:, :2])
    some = faces(training()[:3], depth=depth)
    for _ in range(2):
        np.testing.assert_array_equal(some.map(kind)[..., 0], training()[:3, :2])
    assert calls == [np.float32]
    np.testing.assert_array_equal(some.map(Given("depth"), mirror=True)[..., 0], depth[..., ::-1])


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        (Given("depth"), "needs arrays"),
        (Band(Intensity(), 1), "2 bands"),
        (Fused(Intensity()), "2 bands"),
        (Function(lambda images: images[:1]), "a row for each of the 3 images"),
        (Function(lambda images: images * np.nan), "NaN"),
    ],
)
def test_says_what_a_map_lacks(kind, message):
    with pytest.raises(ValueError, match=message):
        faces(training()[:3]).map(kind)
