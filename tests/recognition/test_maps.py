import dataclasses
import time

import numpy as np
import pytest

from fkjax.parallel import chunked
from fkjax.recognition.faces import Faces, prepare
from fkjax.recognition.features import Features, compute_map, extract
from fkjax.recognition.maps import (
    Band,
    Function,
    Fused,
    Gabor,
    Given,
    Gradients,
    Intensity,
    PhaseCongruency,
    Ridges,
    SignCodes,
)
from tests import reference
from tests.recognition.people import probes, training


def faces(*bands, **arrays):
    return prepare(np.stack(bands, 3), (88, 72), arrays)


@pytest.mark.parametrize("level", [1, 2, 3])
def test_intensity_is_the_thesiss_preprocessing(level):
    result = compute_map(Intensity(level), faces(training()))
    np.testing.assert_allclose(result[..., 0], reference.pyramids(training())[level], atol=5e-6)


@pytest.mark.parametrize("kind", [Intensity(1), Gradients(), Gabor(), PhaseCongruency()], ids=str)
def test_each_image_and_band_is_mapped_on_its_own_and_a_blank_is_finite(kind):
    first, second = training()[:5], probes()[:5] * (np.arange(5) > 0)[:, None, None]
    both = faces(first, second)
    alone = [compute_map(kind, faces(band[::-1]))[::-1] for band in (first, second)]
    assert np.isfinite(compute_map(kind, both)).all()
    np.testing.assert_allclose(compute_map(kind, both), np.concatenate(alone, 3), atol=1e-6)
    np.testing.assert_allclose(compute_map(Band(kind, 1), both), alone[1], atol=1e-6)


def test_fusing_a_band_with_itself_changes_nothing():
    twice = faces(training()[:3], training()[:3])
    np.testing.assert_array_equal(
        compute_map(Fused(Intensity(1)), twice), compute_map(Band(Intensity(1), 0), twice)
    )


def test_a_function_gets_floats_of_its_own_from_one_thread_at_a_time():
    inside, crowds = [], []

    def careless(images):
        assert type(images) is np.ndarray and images.dtype == np.float32
        inside.append(None)
        time.sleep(0.01)
        crowds.append(len(inside))
        inside.pop()
        images += 1
        return images[:, :2] / images.std((1, 2), keepdims=True)  # Blank padding would give NaN.

    images = np.tile(training(), (2, 1, 1)).astype(np.float32)
    given = Faces(images[..., None].copy())
    expected = (images[:, :2] + 1) / images.std((1, 2), keepdims=True)
    np.testing.assert_allclose(compute_map(Function(careless), given)[..., 0], expected, rtol=1e-5)
    np.testing.assert_array_equal(given.images[..., 0], images)
    assert set(crowds) == {1}


@pytest.mark.parametrize("kind", [Gradients(), Ridges(), SignCodes(), Gabor()], ids=str)
def test_a_maps_mirror_order_gives_the_map_of_the_mirror_image(kind):
    images = training()[:3]
    # The even pixels of an even width are symmetric only about the last column but one.
    mirrored = np.roll(images[:, :, ::-1], -1, 2)
    plain, expected = (
        compute_map(kind, Faces(x[..., None]))[:, :, 2:-2] for x in (images, mirrored)
    )
    ours = plain[:, :, ::-1][..., list(kind.mirror)]
    np.testing.assert_allclose(ours, expected, atol=0.03)


@pytest.mark.parametrize(
    ("kind", "width", "shape"),
    [
        (Ridges(), 72, (15, 6, 16)),
        (Ridges(), 65, (15, 6, 16)),
        (Function(lambda images: images[:, ::8, ::2] / 255), 72, (11, 18, 2)),
    ],
    ids=["by its order", "at an odd width", "by mirroring"],
)
def test_an_image_and_its_mirror_image_have_one_folded_map(kind, width, shape):
    both = Faces(np.stack([training()[:3], probes()[:3]], 3)[:, :, :width])
    features = dataclasses.replace(Features.unlearned((kind,), both), folded=True)
    (plain,), (mirrored,) = (chunked(extract, own, features) for own in (both, both.mirrored()))
    assert plain.shape[1:] == shape
    # At an even width, the filters repeat the two edges half a pixel apart.
    np.testing.assert_allclose(plain[:, :, 3:], mirrored[:, :, 3:], atol=1e-3)


def test_a_mirror_flips_arrays_too(rng):
    depth = rng.random((3, 4, 5), np.float32)
    mirrored = faces(training()[:3], depth=depth).mirrored()
    np.testing.assert_array_equal(compute_map(Given("depth"), mirrored)[..., 0], depth[..., ::-1])


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        (Given("depth"), "needs arrays"),
        (Band(Intensity(), 1), "2 bands"),
        (Fused(Intensity()), "2 bands"),
        (Function(lambda images: images[:1]), "a row for each of the 16 images"),
        (Function(lambda images: images * np.nan), "NaN"),
    ],
)
def test_says_what_a_map_lacks(kind, message):
    with pytest.raises(ValueError, match=message):
        compute_map(kind, faces(training()[:3]))
