import dataclasses

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA

import fkjax
from fkjax import recipes
from fkjax.modular.maps import Pixels
from fkjax.modular.modules import Blocks, Neighbourhoods
from fkjax.modular.recipes import SINGLE_SENSOR
from fkjax.recognition import features
from fkjax.recognition.faces import Faces, prepare
from fkjax.recognition.maps import Intensity

SIZE = (16, 16)
LABELS = np.repeat(list("abcd"), 3)
PAIRS = {"modules": Neighbourhoods((4, 4), (8, 8)), "size": SIZE}
SMALL = [
    recipes.modular_pca(modules=Blocks((4, 4)), size=SIZE),
    recipes.adaptive_modules("contrast", modules=Blocks((4, 4)), size=SIZE),
    recipes.decision_fusion("phase", **PAIRS),
    recipes.feature_kernels([(0, 0), (4, 4)], (4, 4), size=SIZE),
]


@pytest.fixture
def people(rng):
    """Training images and probes of four people, with two bands."""
    faces = np.repeat(rng.normal(size=(4, *SIZE, 2)), 3, axis=0)
    return faces + 0.2 * rng.normal(size=(2, *faces.shape))


def fit(images, recipe):
    return fkjax.fit(images, LABELS, recipe=recipe, false_accept_rate=None)


@pytest.mark.parametrize("recipe", SMALL, ids=lambda recipe: recipe.name)
def test_a_recipe_predicts_explains_and_survives_a_file(people, recipe, tmp_path):
    train, probes = people
    model = fit(train, recipe)
    assert list(fkjax.predict(model, probes)) == list(LABELS)
    fkjax.save(model, tmp_path / "model")
    loaded = fkjax.load(tmp_path / "model")
    assert loaded.recipe == recipe
    np.testing.assert_array_equal(fkjax.scores(loaded, probes), fkjax.scores(model, probes))
    right, wrong = (fkjax.explain(model, probes[0], label) for label in "ab")
    assert len(right.names) == len(right.boxes) == len(right.shares)
    assert np.abs(right.shares).sum() == pytest.approx(1, abs=1e-5)
    assert right.shares.sum() > 0.9 > 0 > wrong.shares.sum()


def test_people_are_enrolled_identified_and_removed():
    data = fkjax.load_sample()
    images, labels = data.images.reshape(40, 10, 112, 92), data.labels[::10]
    recipe = recipes.neighbourhood_pca(**PAIRS)
    model = fkjax.fit(np.concatenate(images[:19, :3]), np.repeat(labels[:19], 3), recipe=recipe)
    assert fkjax.identify(model, images[19, :1])[0] is None
    model = fkjax.enroll(model, images[19, :3], [labels[19]] * 3)
    assert fkjax.identify(model, images[19, :1])[0] == labels[19]
    assert fkjax.identify(fkjax.remove(model, [labels[19]]), images[19, :1])[0] is None


def test_modular_pca_is_the_least_mean_l1_distance(people):
    def blocks(images):
        pixels = prepare(images, SIZE, {}).images / 255
        return pixels.reshape(12, 4, 4, 4, 4, 2).swapaxes(2, 3).reshape(-1, 32)

    train, probes = people
    pca = PCA(20, svd_solver="full").fit(blocks(train))
    x, y = (pca.transform(blocks(images)).reshape(12, -1) for images in (probes, train))
    expected = -cdist(x, y, "cityblock").reshape(12, 4, 3).min(2) / x.shape[1]
    np.testing.assert_allclose(fkjax.scores(fit(train, SMALL[0]), probes), expected, rtol=1e-3)


def test_decision_fusion_adds_the_vote_shares_of_the_bands(people):
    train, probes = people
    alone = [
        fkjax.scores(
            fit(train[..., b], recipes.neighbourhood_kpca("phase", **PAIRS)), probes[..., b]
        )
        for b in (0, 1)
    ]
    second = fkjax.scores(fit(train, recipes.one_band(1, **PAIRS)), probes)
    np.testing.assert_allclose(second, alone[1], atol=1e-5)
    fused = fkjax.scores(fit(train, SMALL[2]), probes)
    np.testing.assert_allclose(fused, np.mean(alone, axis=0), atol=1e-5)


def test_wavelet_fusion_of_a_band_with_itself_is_that_band(people):
    train, probes = people[..., :1]
    alone = fkjax.scores(fit(train, recipes.neighbourhood_kpca("intensity", **PAIRS)), probes)
    model = fit(train.repeat(2, 3), recipes.wavelet_fusion("intensity", **PAIRS))
    np.testing.assert_allclose(fkjax.scores(model, probes.repeat(2, 3)), alone, atol=1e-4)


def test_explain_finds_the_half_that_is_somebody_elses(people):
    train, probes = people
    mixed = np.concatenate([probes[0, :8], probes[3, 8:]])
    evidence = fkjax.explain(fit(train, SMALL[2]), mixed, "a")
    upper = evidence.boxes[:, 0] < 0.5
    assert evidence.shares[upper].sum() > 0 > evidence.shares[~upper].sum()


@pytest.mark.parametrize("recipe", SMALL, ids=lambda recipe: recipe.name)
def test_identical_images_give_finite_scores(people, recipe):
    train, probes = people
    assert np.isfinite(fkjax.scores(fit(train[[0] * 12], recipe), probes)).all()


def test_every_system_is_named():
    for name in [*SINGLE_SENSOR, "band_0", "band_1", "wavelet_fusion", "decision_fusion"]:
        assert recipes.NAMED[name]().name == name


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: recipes.modular_pca("gabor"), "features must be one of"),
        (lambda: recipes.modular_pca(components=0), "components must be a positive"),
        (lambda: recipes.equal_modules(method="ica"), "method must be one of"),
        (lambda: recipes.equal_modules(bandwidth=np.nan), "bandwidth must be a positive"),
        (lambda: recipes.equal_modules(maps=()), "maps is empty"),
        (lambda: recipes.feature_kernels([]), "corners is empty"),
        (lambda: recipes.feature_kernels([(40, 0)]), "inside the map"),
        (lambda: recipes.adaptive_modules(flow=Intensity(1)), "one height and width"),
        (recipes.decision_fusion, "band"),
    ],
)
def test_bad_settings_are_refused_by_fit(people, build, message):
    with pytest.raises(ValueError, match=message):
        fit(people[0, ..., 0], build())


def test_a_gallery_too_large_for_its_modules_is_refused():
    recipe = dataclasses.replace(SMALL[3], maps=(Pixels(),), modules=Blocks((1, 1)))
    images = np.zeros((20_000, 2, 2, 1), np.uint8)
    training = features.learn(recipe.extraction, Faces(images), np.arange(20_000) // 2)
    with pytest.raises(ValueError, match="fewer images"):
        recipe.select(training)
