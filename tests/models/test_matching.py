import functools

import jax
import numpy as np
import pytest
from scipy import ndimage

import fkjax
from fkjax.models.matching import match
from fkjax.recognition.face_kernel import FaceKernel
from fkjax.recognition.maps import Intensity
from fkjax.recognition.parts import Part
from fkjax.recognition.recipe import CHUNK
from tests.nearest_mean import NearestMean
from tests.recognition.people import (
    RECIPES,
    TRUTH,
    fitted,
    orl,
    portraits,
    probes,
    strangers,
    training,
    uncalibrated,
)


@functools.cache
def quick():
    return fkjax.fit(*portraits(range(12)), recipe=NearestMean())


def no_faces():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(12, 88, 72))
    return [
        *(np.full((88, 72), value) for value in (0, 128, 255)),
        *np.indices((88, 72)),
        *noise,
        *(noise > 2),
        *(128 + noise).round(),
        *ndimage.gaussian_filter(noise, (0, 2, 2)),
        *rng.random((12, 11, 9)),
    ]


@pytest.mark.parametrize("name", RECIPES)
def test_blanks_and_noise_are_nobody(name):
    matches = match(fitted(name), no_faces())
    assert np.isfinite(matches.scores).all()
    assert not matches.identified.any() and not matches.verified.any()


def test_the_default_accepts_known_people_and_refuses_strangers():
    model = fitted("default")
    assert np.mean(fkjax.identify(model, probes()) == TRUTH) > 0.6
    assert np.mean(fkjax.verify(model, probes(), TRUTH)) > 0.6
    assert np.mean(fkjax.verify(model, probes(), (TRUTH + 1) % 13)) < 0.03
    assert sum(label is not None for label in fkjax.identify(model, strangers())) <= 2


@pytest.mark.parametrize(("people", "shots"), [(2, 3), (5, 1)])
def test_with_few_people_the_default_knows_them_and_refuses_strangers(people, shots):
    images, labels = orl()[:people, :shots].reshape(-1, 88, 72), np.repeat(range(people), shots)
    model = fkjax.fit(images, labels)
    assert np.mean(fkjax.predict(model, probes()) == TRUTH, where=people > TRUTH) > 0.7
    np.testing.assert_array_equal(fkjax.identify(model, images), labels)
    assert match(model, strangers()).identified.any(1).mean() < 0.04
    assert not match(model, no_faces()).identified.any()


@pytest.mark.parametrize("name", RECIPES)
def test_new_probes_and_new_counts_of_them_compile_nothing(name):
    model, many = fitted(name), orl()[:7].reshape(-1, 88, 72)
    fkjax.identify(model, many[:1])
    together = fkjax.scores(model, many)
    with jax.no_tracing():
        for count in (1, 2, 17, 69):
            scores = fkjax.scores(model, many[-count:])
            np.testing.assert_allclose(scores, together[-count:], atol=1e-4)


@pytest.mark.parametrize("name", RECIPES)
def test_fitting_new_images_of_the_same_shape_compiles_nothing(name, caplog):
    labels = fitted(name).gallery.labels
    fkjax.fit(training(), labels, recipe=RECIPES[name])  # Relearning may have dropped its programs.
    with jax.log_compiles():
        jax.jit(lambda: 1)()  # The one compilation, which shows that they are logged.
        fkjax.fit(training()[:, ::-1], labels, recipe=RECIPES[name])
    assert caplog.text.count("Compiling") == 1, caplog.text


def test_answers_keep_their_order_across_chunks(rng):
    images, who = portraits(range(14), shots=[5])
    rows = rng.integers(0, 14, 2 * CHUNK + 3)
    known = who[rows] < 12
    np.testing.assert_array_equal(
        fkjax.identify(quick(), images[rows]), np.where(known, who[rows], None)
    )
    claims = np.where(rng.random(len(rows)) < 0.5, who[rows] % 12, 0)
    np.testing.assert_array_equal(fkjax.verify(quick(), images[rows], claims), claims == who[rows])
    np.testing.assert_array_equal(fkjax.verify(quick(), images, 3), who == 3)


def test_no_probes_give_empty_answers():
    assert fkjax.scores(quick(), []).shape == (0, 12)
    for answer in (
        fkjax.predict(quick(), []),
        fkjax.identify(quick(), []),
        fkjax.verify(quick(), [], []),
    ):
        assert answer.shape == (0,)


def test_refuses_bad_questions():
    images, who = portraits([0, 1])
    with pytest.raises(ValueError, match="does not know 'ann'"):
        fkjax.verify(quick(), images, "ann")
    with pytest.raises(ValueError, match="1 labels for 4 images"):
        fkjax.verify(quick(), images, [0])
    with pytest.raises(ValueError, match=rf"images\[{CHUNK + 1}\]: it has NaN"):
        fkjax.predict(quick(), [images[0]] * (CHUNK + 1) + [images[0] * np.nan])
    with pytest.raises(ValueError, match="fitted with images alone"):
        fkjax.predict(quick(), images, embeddings=np.ones((4, 2)))
    with pytest.raises(ValueError, match="no thresholds"):
        fkjax.identify(uncalibrated(NearestMean(), images, who), images)
    with pytest.raises(ValueError, match="label must be one label"):
        fkjax.explain(quick(), images[0], [0, 1])


@pytest.mark.parametrize("name", RECIPES)
def test_explain_gives_shares_of_boxes_inside_the_image(name):
    model, image = fitted(name), probes()[-3]
    evidence = fkjax.explain(model, image)
    assert len(evidence.names) == len(evidence.boxes) == len(evidence.shares)
    assert (
        evidence.boxes.min() >= 0 and (evidence.boxes[:, :2] + evidence.boxes[:, 2:]).max() < 1.001
    )
    assert np.abs(evidence.shares).sum() == pytest.approx(1) and evidence.shares.sum() > 0
    best = fkjax.predict(model, [image])[0]
    np.testing.assert_array_equal(fkjax.explain(model, image, best).shares, evidence.shares)


def test_explain_credits_each_half_of_a_composite_to_its_owner():
    halves = Part(Intensity(1, equalise=False), (11, 18), corners=((0, 0), (11, 0)))
    model = uncalibrated(FaceKernel("halves", (halves,)))
    composite = np.concatenate([orl()[4, 0, :44], orl()[9, 0, 44:]])
    upper, lower = (fkjax.explain(model, composite, label) for label in (4, 9))
    np.testing.assert_allclose(upper.boxes, [[0, 0, 0.5, 1], [0.5, 0, 0.5, 1]])
    assert upper.shares[0] > 0.6 and lower.shares[1] > 0.6
