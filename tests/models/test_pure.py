"""Whole fits and their scores under `jit`, `vmap`, `grad` and `export`."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import fkjax
from fkjax import recipes
from fkjax.recognition.discriminants import KDA, Metric
from tests.lowering import assert_portable
from tests.models.released import FOLDER, PROBES, inputs, sample, thumbnail
from tests.recognition.people import (
    LABELS,
    RECIPES,
    SMALL,
    TRUTH,
    orl,
    probes,
    small,
    training,
    uncalibrated,
)

both = pytest.mark.parametrize("name", RECIPES)
ONE_MAP = recipes.default().parts[1:2]
FAMILIES = [
    *("default", "batched_default", "hybrid", "embeddings", "ica1", "ckfd", "personal"),
    *("modular_pca", "adaptive_modules", "feature_kernels", "wavelet_fusion", "decision_fusion"),
]


@functools.cache
def learned(name):
    return fkjax.learn(RECIPES[name], training(), LABELS)


def assert_close(scores, expected):
    np.testing.assert_allclose(scores, expected, atol=0.01 * np.ptp(expected))


def assert_same_fit(stacked, index, expected):
    fitted = jax.tree.map(lambda leaf: np.asarray(leaf)[index], stacked)
    np.testing.assert_array_equal(fitted.terms.corners, expected.terms.corners)
    np.testing.assert_allclose(fitted.terms.gammas, expected.terms.gammas, rtol=1e-3)
    assert_close(fkjax.apply(fitted, probes()), fkjax.apply(expected, probes()))


def with_weights(fitted, weights):
    return dataclasses.replace(fitted, terms=fitted.terms._replace(weights=weights))


def loss(fitted, images, labels):
    scores = 10 * fkjax.apply(fitted, images)
    return optax.softmax_cross_entropy_with_integer_labels(scores, labels).mean()


def slope(function, point, step):
    return (float(function(point + step)) - float(function(point - step))) / 2


def descend(value_and_grad, point, rate):
    """Returns the values along five steps of Adam."""
    optimiser, values = optax.adam(rate), []
    state = optimiser.init(point)
    for _ in range(5):
        value, gradient = value_and_grad(point)
        with jax.numpy_dtype_promotion("standard"):  # Adam raises floats to an integer count.
            updates, state = optimiser.update(gradient, state)
        point, values = optax.apply_updates(point, updates), [*values, float(value)]
    return values


@both
def test_learn_gives_what_fit_keeps(name):
    kept = uncalibrated(RECIPES[name]).fitted
    assert all(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(kept))
    jax.tree.map(np.testing.assert_array_equal, learned(name), kept)


@pytest.mark.parametrize("name", [*FAMILIES, "own_function"])
def test_a_jitted_apply_gives_the_scores(name):
    model = fkjax.load(FOLDER / f"{name}.fkjax", custom={"thumbnail": thumbnail})
    images, arrays = inputs(name, np.arange(0, 400, 20))  # More than a chunk, and of another size.
    dark = images // 9  # Where rounding to grey levels matters most.
    scores = jax.jit(fkjax.apply)(model.fitted, dark / np.float32(255), **arrays)
    assert_close(scores, fkjax.scores(model, dark, **arrays))


@pytest.mark.parametrize("name", FAMILIES)
def test_learn_and_apply_export_whole_for_accelerators(name):
    model = fkjax.load(FOLDER / f"{name}.fkjax")
    faces, labels = model.gallery

    def learn(images, arrays):
        return fkjax.learn(model.recipe, images, labels, arrays=arrays)

    assert_portable(learn, faces.images, faces.arrays)
    images, arrays = inputs(name, PROBES)
    assert_portable(lambda f, x, a: fkjax.apply(f, x, **a), model.fitted, images, arrays)


def test_the_default_with_embeddings_exports_whole_for_accelerators():
    def scores(images, vectors):
        fitted = fkjax.learn(RECIPES["default"], images, LABELS, embeddings=vectors)
        return fkjax.apply(fitted, images, embeddings=vectors)

    assert_portable(scores, training(), np.ones((len(LABELS), 16), np.float32))


@both
def test_vmap_over_bandwidths(name):
    def learn(bandwidth):
        recipe = dataclasses.replace(RECIPES[name], bandwidth=bandwidth)
        return fkjax.learn(recipe, training(), LABELS)

    stacked = jax.vmap(learn)(jnp.array([2.0, 8.0]))
    assert_same_fit(stacked, 0, learn(2.0))
    assert_same_fit(stacked, 1, learned(name))


@both
def test_vmap_over_resampled_images(name):
    other = orl()[LABELS, 9 - np.arange(len(LABELS)) % 7]
    learn = functools.partial(fkjax.learn, RECIPES[name], labels=LABELS)
    stacked = jax.jit(jax.vmap(learn))(np.stack([other, training()]))
    assert_same_fit(stacked, 0, learn(other))
    assert_same_fit(stacked, 1, learned(name))


@pytest.mark.parametrize(
    "make",
    [
        lambda value: recipes.gda(discriminant=KDA(ridge=value)),
        lambda value: dataclasses.replace(SMALL, discriminant=Metric(ridge=value, rank=64)),
        lambda value: recipes.personal(features=2, stride=4, bandwidth=value, ridge=value / 100),
        lambda value: recipes.feature_kernels(bandwidth=value),
        lambda value: recipes.gda(
            parts=[fkjax.Part(fkjax.maps.Intensity(1), whole=1, bandwidth=value)]
        ),
    ],
    ids=["ridge", "metric", "personal", "modular", "part"],
)
def test_other_settings_are_traced_too(make):
    def score(value):
        return fkjax.apply(fkjax.learn(make(value), training(), LABELS), probes())

    scores = jax.jit(jax.vmap(score))(jnp.array([0.5, 8.0]))
    assert np.ptp(scores, axis=0).max() > 0.02 * np.ptp(scores[0])
    assert_close(scores[0], score(0.5))


def test_batches_that_depend_on_traced_images_are_those_of_a_plain_fit():
    recipe = recipes.single_resolution(level=1, features=2, batch_size=4, clustered=True)
    expected = fkjax.learn(recipe, training(), LABELS)
    fitted = jax.jit(lambda images: fkjax.learn(recipe, images, LABELS))(training())
    np.testing.assert_array_equal(fitted.terms.batches, expected.terms.batches)
    assert_close(fkjax.apply(fitted, probes()), fkjax.apply(expected, probes()))


@both
def test_the_gradient_to_a_probe_matches_differences_and_descends(name):
    fitted, image = learned(name), sample().images[[4]].astype(np.float32)
    both = functools.partial(jax.jit(jax.value_and_grad(loss, 1)), fitted, labels=np.array([5]))
    gradient = np.asarray(both(image)[1])
    step = 0.5 * np.sign(gradient)  # Grey levels: enough to pass through the rounding.
    expected = slope(lambda x: both(x)[0], image, step)
    assert expected > 0
    np.testing.assert_allclose(np.vdot(gradient, step), expected, rtol=0.2)
    assert np.isfinite(both(np.zeros_like(image))[1]).all()
    assert (np.diff(descend(both, image, 0.5)) < 0).all()


@both
def test_the_gradient_to_the_weights_matches_differences_and_descends(name, rng):
    fitted, weights = learned(name), learned(name).terms.weights

    def of_weights(weights):
        return loss(with_weights(fitted, weights), probes()[:8], TRUTH[:8])

    both = jax.jit(jax.value_and_grad(of_weights))
    step = 0.02 * weights * rng.normal(size=weights.shape).astype(np.float32)
    expected = slope(lambda w: both(w)[0], weights, step)
    np.testing.assert_allclose(np.vdot(both(weights)[1], step), expected, rtol=0.02)
    values = descend(both, weights, 1e-4)
    assert values[-1] < values[0]


@pytest.mark.parametrize(
    "recipe",
    [
        RECIPES["mrfk"],
        recipes.default(discriminant=KDA(), registration=0, smears=(), parts=ONE_MAP),
    ],
    ids=["mrfk", "KDA on one map of the default"],
)
def test_the_gradient_through_a_whole_fit_matches_differences(recipe):
    @jax.value_and_grad
    def of_bandwidth(bandwidth):
        fitted = fkjax.learn(dataclasses.replace(recipe, bandwidth=bandwidth), training(), LABELS)
        return loss(fitted, probes()[:8], TRUTH[:8])

    both = jax.jit(of_bandwidth)
    expected = slope(lambda bandwidth: both(bandwidth)[0], 2.0, 0.01) / 0.01
    np.testing.assert_allclose(both(2.0)[1], expected, rtol=0.03)


@pytest.mark.parametrize("rank", [64, 128], ids=["fewer axes than rows", "more"])
def test_the_gradient_through_a_metric_matches_differences(rank):
    terms = small().fitted.terms

    @jax.jit
    @jax.value_and_grad
    def both(logs):
        recipe = dataclasses.replace(SMALL, discriminant=Metric(jnp.exp(logs[0]), rank))
        own = terms._replace(weights=jnp.exp(logs[None, 1:]))
        return loss(fkjax.learn(recipe, training(), LABELS, terms=own), probes()[:8], TRUTH[:8])

    point = np.float32([-1, 0, -1, -2])
    expected = [slope(lambda x: both(x)[0], point, step) for step in np.eye(4, dtype="f4") / 50]
    np.testing.assert_allclose(both(point)[1] / 50, expected, atol=0.01 * np.abs(expected).max())


def test_a_weight_that_has_passed_zero_leaves_a_metrics_scores_finite():
    fitted = with_weights(small().fitted, np.float32([[1, 1, -0.01]]))
    assert np.isfinite(fkjax.apply(fitted, probes())).all()
    with pytest.raises(AssertionError, match="shape"):
        fkjax.apply(with_weights(fitted, np.ones((1, 4), np.float32)), probes())


def test_a_traced_nan_is_not_equalised_away():
    images = probes()[:2].astype(np.float32)
    images[0, 40, 40] = np.nan
    scores = jax.jit(fkjax.apply)(learned("mrfk"), images)
    assert np.isnan(scores[0]).all() and np.isfinite(scores[1]).all()


def test_given_terms_take_the_place_of_the_search():
    terms = learned("mrfk").terms
    shifted = terms._replace(corners=terms.corners // 2)
    fitted = fkjax.learn(RECIPES["mrfk"], training(), LABELS, terms=shifted)
    np.testing.assert_array_equal(fitted.terms.corners, shifted.corners)
    own = fkjax.apply(fitted, training())  # Solved on these windows, so each image lies on itself.
    assert own[np.arange(len(LABELS)), LABELS].min() > -1e-3


def test_a_numpy_function_works_under_jit_and_a_jax_one_has_a_gradient():
    def in_numpy(images):
        return np.sqrt(np.asarray(images)[:, ::4, ::4] + 1)

    def fit(function, images):
        part = fkjax.Part(fkjax.maps.Function(function), whole=1.0)
        return fkjax.learn(fkjax.FaceKernel("mine", (part,)), images, LABELS)

    in_jax = fit(lambda images: jnp.sqrt(images[:, ::4, ::4] + 1), training())
    scores = jax.jit(lambda x, y: fkjax.apply(fit(in_numpy, x), y))(training(), probes())
    assert_close(scores, fkjax.apply(in_jax, probes()))
    gradient = jax.grad(lambda x: loss(in_jax, x, TRUTH[:1]))(probes()[:1].astype(np.float32))
    assert np.count_nonzero(gradient[0, ::4, ::4]) > 300


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda r: jax.jit(lambda y: fkjax.learn(r, training(), y))(LABELS), "cannot be traced"),
        (lambda r: fkjax.learn(r, training(), LABELS - 1), "integers from 0"),
        (lambda r: fkjax.learn(r, training(), LABELS[1:]), "each of 39 images"),
        (lambda r: fkjax.learn(r, training(), LABELS * 0), "two people"),
        (
            lambda r: fkjax.learn(r, training(), LABELS % 5, terms=learned("mrfk").terms),
            "13 people",
        ),
        (lambda r: next(fkjax.sweep([r], training(), LABELS, probes()[:0])), "probes is empty"),
        (
            lambda r: fkjax.learn(recipes.gda(), training(), LABELS, terms=learned("mrfk").terms),
            r"must each be \(3, 1\)",
        ),
        (
            lambda r: fkjax.learn(
                SMALL,
                training(),
                LABELS,
                terms=jax.tree.map(
                    lambda a: np.repeat(a, 1 + (a.ndim > 1), 0), small().fitted.terms
                ),
            ),
            r"must each be \(1, 3\)",
        ),
        (lambda r: fkjax.apply(uncalibrated(r), probes()), r"\.fitted"),
        (lambda r: fkjax.apply(learned("mrfk"), probes()[0]), r"image\[None\]"),
        (lambda r: jax.jit(fkjax.apply)(learned("mrfk"), probes()[0]), r"image\[None\]"),
        (lambda r: fkjax.apply(learned("mrfk"), np.stack([probes()] * 3, 3)), "3 band"),
    ],
)
def test_misuse_is_named(action, message):
    with pytest.raises(ValueError, match=message):
        action(RECIPES["mrfk"])
