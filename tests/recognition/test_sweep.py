import numpy as np

import fkjax
from fkjax import recipes
from fkjax.recognition import sweep
from fkjax.recognition.faces import Gallery, prepare
from tests.recognition.people import LABELS, PEOPLE, RECIPES, probes, training, uncalibrated

SETTINGS = [
    recipes.mrfk(batch_size=4),
    recipes.mrfk(batch_size=None),
    RECIPES["default"],
    recipes.mrfk(batch_size=4, cumulative=True),
    recipes.hmrfk(batch_size=4),
    recipes.single_resolution(level=2, features=5, batch_size=4),
    recipes.mrfk(batch_size=4, bandwidth=0.5),
]


def test_gives_what_fit_and_scores_give_in_order_and_across_blocks(monkeypatch):
    monkeypatch.setattr(sweep, "_BUDGET", 5 * len(probes()) * PEOPLE)
    gallery = Gallery(prepare(training(), (88, 72), {}), LABELS.astype(np.int32))
    results = sweep.sweep(SETTINGS, gallery, prepare(probes(), (88, 72), {}))
    for recipe, (layout, scores) in zip(SETTINGS, results, strict=True):
        model = uncalibrated(recipe)
        np.testing.assert_array_equal(layout["corners"], model.layout["corners"])
        np.testing.assert_allclose(scores, fkjax.scores(model, probes()), atol=1e-4)
