"""Any discriminant goes with any criterion and any maps."""

import numpy as np
import pytest

import fkjax
from fkjax import recipes
from fkjax.recognition.discriminants import CKFD, GDA, ICA, KDA, PCA, Fisher
from fkjax.recognition.face_kernel import FaceKernel
from fkjax.recognition.faces import prepare
from fkjax.recognition.features import compute_map
from fkjax.recognition.maps import Band, Function, Fused, Given, Intensity
from fkjax.recognition.parts import Part
from fkjax.selection.criteria import CentredAlignment, KernelCriterion, ProjectionCriterion
from tests.recognition.people import LABELS, PEOPLE, TRUTH, error, probes, training, uncalibrated

DISCRIMINANTS = [KDA(), GDA(), CKFD(), PCA(), Fisher(), ICA(architecture=1), ICA(architecture=2)]


def whole(*kinds):
    return FaceKernel("whole", tuple(Part(kind, whole=1.0) for kind in kinds))


@pytest.mark.parametrize("discriminant", DISCRIMINANTS, ids=str)
def test_every_discriminant_recognises_with_every_criterion(discriminant):
    part = Part(Intensity(1), (12, 16), features=2, stride=4)
    for criterion in (KernelCriterion(), ProjectionCriterion(), CentredAlignment()):
        recipe = FaceKernel("mixed", (part,), criterion=criterion, discriminant=discriminant)
        assert error(uncalibrated(recipe)) < 0.4  # Guessing gives 0.92.


@pytest.mark.parametrize("discriminant", DISCRIMINANTS, ids=str)
def test_every_discriminant_stays_finite_on_duplicates_and_blanks(discriminant):
    part = Part(Intensity(1), (12, 16), features=2, stride=4)
    for images in (training()[LABELS % 5], training() * 0):
        model = uncalibrated(FaceKernel("same", (part,), discriminant=discriminant), images)
        assert np.isfinite(fkjax.scores(model, probes())).all()


def test_eigenfaces_with_all_components_keep_the_order_of_pixel_distances():
    model = uncalibrated(recipes.pca())
    kind = model.recipe.parts[0].map
    known, new = (
        compute_map(kind, prepare(x, (88, 72), {})).reshape(39, -1) for x in (training(), probes())
    )
    nearest = [np.linalg.norm(np.asarray(known) - row, axis=1).argmin() for row in np.asarray(new)]
    np.testing.assert_array_equal(fkjax.predict(model, probes()), LABELS[nearest])


def test_a_function_and_a_given_array_are_the_same_map():
    def shrink(images):
        return np.asarray(images, np.float32)[:, ::4, ::4]

    by_function = uncalibrated(whole(Function(shrink)))
    by_array = uncalibrated(whole(Given("small")), arrays={"small": shrink(training())})
    scores = fkjax.scores(by_array, probes(), arrays={"small": shrink(probes())})
    np.testing.assert_array_equal(scores, fkjax.scores(by_function, probes()))
    assert error(by_function) < 0.25


def test_colour_bands_are_used_together_alone_or_fused():
    def colour(images):
        return np.stack([images * 0, images, images * 0], 3)

    grey = fkjax.scores(uncalibrated(whole(Intensity(1))), probes())
    for kind in (Intensity(1), Band(Intensity(1), 1)):
        model = uncalibrated(whole(kind), colour(training()))
        np.testing.assert_allclose(fkjax.scores(model, colour(probes())), grey, atol=1e-4)
    fused = uncalibrated(whole(Fused(Intensity(1))), colour(training()))
    assert error(fused, colour(probes())) < 0.25
    with pytest.raises(ValueError, match="2 band"):
        fkjax.predict(model, colour(probes())[..., :2])


@pytest.mark.parametrize(
    "recipe", [recipes.default(), recipes.whole_face((1,))], ids=lambda r: r.name
)
def test_good_embeddings_help_whatever_their_scale(rng, recipe):
    centres = rng.normal(size=(PEOPLE, 16))
    known, new = (centres[labels] + 0.2 * rng.normal(size=(39, 16)) for labels in (LABELS, TRUTH))
    scores = [
        fkjax.scores(
            uncalibrated(recipe, embeddings=known * scale), probes(), embeddings=new * scale
        )
        for scale in (1, 1024)
    ]
    np.testing.assert_allclose(*scores, atol=1e-3)
    np.testing.assert_array_equal(scores[0].argmax(1), TRUTH)
