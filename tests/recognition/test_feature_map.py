"""The face kernel as a dot product, its weights, and its evidence."""

import jax
import numpy as np
import pytest

import fkjax
from fkjax.kernels.face_kernel import Terms
from fkjax.recognition import feature_map, features, poses, weighting
from fkjax.recognition.classifier import kernel
from fkjax.recognition.faces import Faces
from fkjax.recognition.features import Features, TrainingSet
from fkjax.recognition.maps import Given
from fkjax.recognition.parts import Part, groups
from fkjax.recognition.recipe import BatchedTerms
from tests.recognition.people import fitted, probes, training


def test_the_dot_product_is_the_centred_face_kernel_at_a_usual_bandwidth(rng):
    maps = tuple(
        rng.normal(size=(9, *shape)).astype(np.float32) for shape in [(5, 4, 6), (1, 1, 30)]
    )
    corners = (0, 0), (1, 1), (2, 1)
    own = groups([Part(Given("a"), (3, 2), whole=1, corners=corners), Part(Given("b"), whole=1)])
    gammas = np.float32(1 / (8 * 2 * np.array([36, 36, 36, 120, 30])))
    terms = Terms(np.int32([*corners, (0, 0), (0, 0)]), gammas, np.float32([3, 1, 2, 2, 2]) / 10)
    blocks, centring = feature_map.vectors(maps, terms, groups=own), np.eye(9) - 1 / 9
    assert [block.shape for block in blocks] == [(9, 120), (9, 30)]
    vectors = centring @ np.concatenate(blocks, 1)
    gaussian = centring @ np.asarray(kernel(maps, maps, terms, groups=own)) @ centring
    # The tangent of exp(-x) at x = 1/8, where the distances lie, and that at zero, on the diagonal.
    gap = (1 - np.exp(-1 / 8) * (1 + 1 / 8)) * centring
    expected = 2 * np.exp(-1 / 8) * vectors @ vectors.T + gap
    np.testing.assert_allclose(gaussian, expected, atol=0.01 * gaussian.max())


def gains(maps, labels):
    """Returns the learned weight x gamma of a window on each of the three rows of `maps`."""
    corners, faces = ((0, 0), (1, 0), (2, 0)), Faces(np.zeros((len(maps), 1, 1, 1)))
    part, gammas = Part(Given("a"), (1, 2), corners=corners), np.float32([[1, 2, 4]])
    learned = Features.unlearned((part.map,), faces)
    known = TrainingSet(learned, faces, None, (maps[:, None],), labels)
    terms = BatchedTerms(np.int32([corners]), gammas, np.ones_like(gammas) / 3, None, None)
    return (weighting.for_metric([part], terms, known).weights * gammas)[0]


def test_windows_weigh_the_square_of_their_cells_intraclass_correlation(rng):
    labels, shares = np.arange(4000) // 4, np.array([0.8, 0.4, 0.2])[None, :, None, None]
    person, noise = rng.normal(size=(2, 4000, 3, 2, 4))
    found = gains(np.float32(shares**0.5 * person[labels] + (1 - shares) ** 0.5 * noise), labels)
    np.testing.assert_allclose(found / found[0], [1, 1 / 4, 1 / 16], rtol=0.12)


def test_the_weights_of_identical_images_have_a_finite_gradient(rng):
    maps = np.float32(rng.normal(size=(1, 3, 2, 4)) / 1000).repeat(6, 0)
    assert np.isfinite(jax.jit(jax.grad(lambda x: gains(x, np.arange(6) // 2)[0]))(maps)).all()


def test_the_cells_evidence_adds_up_to_the_score():
    model, image = fitted("default"), probes()[0]
    learned, own = model.fitted.features, model.fitted.discriminant
    halves = features.extract(learned.prepare([image], {}), learned, apart=True)
    for label in (0, 7):
        cells = own.evidence(halves, model.fitted.terms, label)
        assert [values.shape for values in cells.values()] == [(2, 15, 6)] * 3
        total = sum(values.sum() for values in cells.values())
        assert total == pytest.approx(fkjax.scores(model, image)[0, label], abs=1e-4)


@pytest.mark.parametrize("covered", [np.s_[:, :36], np.s_[:, 36:], np.s_[:44]], ids=str)
def test_the_heat_and_the_boxes_fall_on_the_half_that_shows(covered):
    model, image, hidden = fitted("default"), training()[0].copy(), np.zeros((88, 72), bool)
    image[covered], hidden[covered] = 128, True
    evidence = fkjax.explain(model, image, model.gallery.labels[0])
    assert np.abs(evidence.heat).sum() == pytest.approx(1)
    assert evidence.heat[~hidden].sum() > 0.4 and evidence.heat[hidden].sum() < 0.15
    starts, sizes = evidence.boxes[:, :2], evidence.boxes[:, 2:]
    first, last = (hidden[tuple(np.int32(at * (87, 71)).T)] for at in (starts, starts + sizes))
    bare = fkjax.explain(model, training()[0], model.gallery.labels[0]).shares
    kept = [evidence.shares[own].sum() / bare[own].sum() for own in (~first & ~last, first & last)]
    assert kept[0] > 3 * kept[1]


def test_a_picture_and_a_box_go_back_to_where_the_view_read_them():
    picture, pose = np.zeros((88, 72)), np.float32([5, -3, 4, 0, 0, 0, 0, 0])
    picture[22:44, 9:27] = 1
    rows, columns = np.nonzero(poses.restore_picture(picture, pose))
    # A scale of 4 pixels at the side is one ninth, about the middle.
    expected = [44 - 22 * 10 / 9 - 3, 36 - 27 * 10 / 9 + 5, 22 * 10 / 9, 18 * 10 / 9]
    found = rows.min(), columns.min(), np.ptp(rows) + 1, np.ptp(columns) + 1
    np.testing.assert_allclose(found, expected, atol=1)
    (box,) = poses.restore_boxes(np.array([[0.25, 0.125, 0.25, 0.25]]), pose, (88, 72))
    np.testing.assert_allclose(box * (88, 72, 88, 72), expected, atol=1e-4)
