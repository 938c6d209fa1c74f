import numpy as np
import pytest

from fkjax import recipes
from fkjax.recognition import weighting
from fkjax.recognition.maps import Gabor
from fkjax.recognition.parts import Part
from tests.recognition.people import error, training, uncalibrated


def test_weights_are_learned_on_true_kernels_under_one_sided_light(monkeypatch):
    seen = []

    def record(kernels, labels, **options):
        seen.extend(kernels)
        return np.ones(len(kernels))

    monkeypatch.setattr(weighting, "held_out_weights", record)
    uncalibrated(recipes.default(), training() * (np.arange(72) > 36))
    assert len(seen) == 6
    assert min(np.linalg.eigvalsh(kernel)[0] for kernel in seen) > -1e-5


def test_fewer_landmarks_than_images_still_recognise_but_everyone_needs_one():
    model = uncalibrated(recipes.default(landmarks=26))
    assert model.fitted.discriminant.solution.subspace.coefficients.shape == (1, 26, 13)
    assert error(model) < 0.15
    with pytest.raises(ValueError, match="at least one for each person"):
        uncalibrated(recipes.default(landmarks=12))


def test_a_map_has_one_whitening():
    with pytest.raises(ValueError, match="same channels"):
        recipes.default(parts=(Part(Gabor(), whole=1, channels=8), Part(Gabor(), whole=1)))
