"""The thesis's three systems, from pixels to distances, against the NumPy reference."""

import numpy as np
import pytest

import fkjax
from fkjax import recipes
from tests import reference
from tests.recognition.people import LABELS, PEOPLE, probes, training, uncalibrated

UNEVEN, TOGETHER = [range(5), range(5, 9), range(9, 13)], [range(PEOPLE)]
MRFK = {"climb": (1, 2), "used": (1, 2), "features": 8}
CASES = {
    "single resolution in batches": (
        recipes.single_resolution(level=2, features=5, batch_size=4),
        {"batches": UNEVEN, "climb": (2,), "used": (2,), "features": 5},
    ),
    "single resolution": (
        recipes.single_resolution(level=1, features=14, batch_size=None),
        {"batches": TOGETHER, "climb": (1,), "used": (1,), "features": 14},
    ),
    "MRFK in batches": (recipes.mrfk(batch_size=4), {"batches": UNEVEN, **MRFK}),
    "MRFK": (recipes.mrfk(batch_size=None), {"batches": TOGETHER, **MRFK}),
    "MRFK that skips a level": (
        recipes.mrfk(levels=(3, 1), features=3, batch_size=None),
        {"batches": TOGETHER, "climb": (1, 2, 3), "used": (1, 3), "features": 3},
    ),
    "cumulative MRFK in batches": (
        recipes.mrfk(batch_size=4, cumulative=True),
        {"batches": UNEVEN, "cumulative": True, **MRFK},
    ),
    "HMRFK in batches": (recipes.hmrfk(batch_size=4), {"batches": UNEVEN, "whole": (2,), **MRFK}),
    "HMRFK": (
        recipes.hmrfk(whole=3, batch_size=None),
        {"batches": TOGETHER, "whole": (3,), **MRFK},
    ),
}


@pytest.mark.parametrize(("recipe", "settings"), CASES.values(), ids=CASES)
def test_gives_the_reference_windows_distances_and_predictions(recipe, settings):
    model = uncalibrated(recipe)
    corners, distances = reference.thesis(
        training(), LABELS, probes(), config=3, bandwidth=recipe.bandwidth, **settings
    )
    np.testing.assert_array_equal(model.fitted.terms.corners, corners)
    np.testing.assert_allclose(-fkjax.scores(model, probes()), distances, rtol=5e-4)
    np.testing.assert_array_equal(fkjax.predict(model, probes()), distances.argmin(1))


def test_windows_that_the_pool_cannot_supply_have_no_weight():
    model = uncalibrated(recipes.single_resolution(level=1, features=5, window=(21, 18)))
    np.testing.assert_allclose(model.fitted.terms.weights, [[0.5, 0.5, 0, 0, 0]])
    np.testing.assert_array_equal(model.fitted.terms.corners[0, :2], [[0, 0], [1, 0]])
    assert np.isfinite(fkjax.scores(model, probes())).all()
