import jax.numpy as jnp
import numpy as np

import fkjax
from fkjax import recipes
from fkjax.recognition import sweep
from tests.recognition.people import LABELS, PEOPLE, SMALL, probes, training, uncalibrated

SETTINGS = [
    recipes.mrfk(batch_size=4),
    recipes.mrfk(batch_size=None),
    SMALL,
    recipes.mrfk(batch_size=4, cumulative=True),
    recipes.hmrfk(batch_size=4),
    recipes.single_resolution(level=2, features=5, batch_size=4),
    recipes.mrfk(batch_size=4, bandwidth=0.5),
]


def test_gives_what_fit_and_scores_give_in_order_and_across_blocks(monkeypatch):
    monkeypatch.setattr(sweep, "_BUDGET", 5 * len(probes()) * PEOPLE)
    results = fkjax.sweep(SETTINGS, training(), LABELS, probes())
    for recipe, (terms, scores) in zip(SETTINGS, results, strict=True):
        model = uncalibrated(recipe)
        np.testing.assert_array_equal(terms.corners, model.fitted.terms.corners)
        np.testing.assert_allclose(scores, fkjax.scores(model, probes()), atol=1e-4)


def test_takes_names_arrays_and_recipes_of_several_sizes(rng):
    names, (known, new) = np.char.mod("%02d", LABELS), rng.normal(size=(2, len(LABELS), 5))
    settings = [
        recipes.with_arrays(recipes.whole_face((1,), bandwidth=jnp.float32(2)), ["extra"]),
        recipes.with_arrays(recipes.pca(size=(20, 16)), ["extra"]),
    ]
    arrays = {"arrays": {"extra": known}, "probe_arrays": {"extra": new}}
    results = fkjax.sweep(settings, training(), names, probes(), **arrays)
    for recipe, (_, scores) in zip(settings, results, strict=True):
        model = uncalibrated(recipe, arrays={"extra": known})
        expected = fkjax.scores(model, probes(), arrays={"extra": new})
        np.testing.assert_allclose(scores, expected, atol=1e-4)
