import dataclasses

import numpy as np
import pytest

import fkjax
from fkjax import recipes
from fkjax.recognition import weighting
from fkjax.recognition.discriminants import KDA
from fkjax.recognition.maps import Gabor
from fkjax.recognition.parts import Part
from tests.recognition.people import SMALL, error, probes, training, uncalibrated


def test_weights_are_learned_on_true_kernels_under_one_sided_light(monkeypatch):
    seen = []

    def record(kernels, labels, **options):
        seen.extend(kernels)
        return np.ones(len(kernels))

    monkeypatch.setattr(weighting, "held_out_weights", record)
    uncalibrated(recipes.default(discriminant=KDA()), training() * (np.arange(72) > 36))
    assert len(seen) == 6
    assert min(np.linalg.eigvalsh(kernel)[0] for kernel in seen) > -1e-5


def test_fewer_landmarks_than_images_still_recognise_but_everyone_needs_one():
    model = uncalibrated(recipes.default(discriminant=KDA(), landmarks=26))
    assert model.fitted.discriminant.solution.subspace.coefficients.shape == (1, 26, 13)
    assert error(model) < 0.15
    with pytest.raises(ValueError, match="at least one for each person"):
        uncalibrated(recipes.default(discriminant=KDA(), landmarks=12))


def test_a_map_has_one_whitening():
    with pytest.raises(ValueError, match="same channels"):
        recipes.default(parts=(Part(Gabor(), whole=1, channels=8), Part(Gabor(), whole=1)))


@pytest.mark.parametrize("mirror", [True, False])
def test_a_metric_takes_bands_and_a_map_of_odd_width_and_comes_back_from_a_file(tmp_path, mirror):
    def inputs(images):
        return np.stack([images, 255 - images // 2], 3), {"depth": images[:, ::8, ::8] / 255}

    (known, theirs), (new, arrays) = inputs(training()), inputs(probes())
    recipe = dataclasses.replace(SMALL, jitter=dataclasses.replace(SMALL.jitter, mirror=mirror))
    model = uncalibrated(recipe, known, arrays=theirs)
    width = 8 * 3 * 16 + 11 * 5 if mirror else 8 * 6 * 16 + 11 * 9
    assert model.fitted.discriminant.people.shape == (13, width)
    assert error(model, new, arrays=arrays) < 0.15
    fkjax.save(model, tmp_path / "m")
    loaded = fkjax.load(tmp_path / "m")
    np.testing.assert_array_equal(*(fkjax.scores(m, new, arrays=arrays) for m in (loaded, model)))
    evidence = fkjax.explain(loaded, new[0], arrays={"depth": arrays["depth"][:1]})
    assert len(evidence.boxes) == 4 + 2 * mirror and evidence.heat.sum() > 0.5
