import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from fkjax.subspaces.kda import kda
from fkjax.subspaces.subspace import project
from tests.lowering import assert_portable

CLASSES = 4
LABELS = np.arange(30) % CLASSES


def points(rng, dims):
    return rng.normal(size=(CLASSES, dims))[np.r_[LABELS, 0:4]] + rng.normal(size=(34, dims))


def in_feature_space(x, probes, ridge, clean=None):
    """The docstring's formula on explicit features."""
    spread = x - np.stack([x[c == LABELS].mean(0) for c in range(CLASSES)])[LABELS]
    scatter = spread.T @ spread + ridge * (spread**2).sum(1).mean() * np.eye(x.shape[1])
    means = np.stack([x[:clean][LABELS[:clean] == c].mean(0) for c in range(CLASSES)])
    directions = np.linalg.solve(scatter, (means - means.mean(0)).T)
    inverse = np.linalg.pinv((means - means.mean(0)) @ directions, rcond=1e-9)
    return (probes - means.mean(0)) @ directions @ inverse * CLASSES / (CLASSES - 1)


@pytest.mark.parametrize(("landmarks", "clean"), [(30, None), (12, None), (12, 12)])
def test_agrees_with_the_formula_in_the_landmarks_span(rng, landmarks, clean):
    x = points(rng, 200)
    kernel = x @ x[:landmarks].T
    subspace = kda(kernel[:30], LABELS, classes=CLASSES, ridge=0.3, clean=clean)
    x = x @ np.linalg.qr(x[:landmarks].T)[0]
    expected = in_feature_space(x[:30], x[30:], 0.3, clean)
    np.testing.assert_allclose(project(subspace, kernel[30:]), expected, atol=3e-3)


def test_without_a_ridge_it_spans_fishers_subspace(rng):
    x = points(rng, 6)[:30]
    ours = project(kda(x @ x.T, LABELS, classes=CLASSES, ridge=1e-3), x @ x.T)
    theirs = np.c_[LinearDiscriminantAnalysis().fit_transform(x, LABELS), np.ones(30)]
    np.testing.assert_allclose(theirs @ np.linalg.lstsq(theirs, ours)[0], ours, atol=3e-3)


def test_an_ignored_class_is_as_if_absent(rng):
    x = points(rng, 200)
    kernel, kept = x @ x[:30].T, np.flatnonzero(LABELS < 3)
    masked = kda(kernel[:30], np.where(LABELS < 3, LABELS, -1), classes=CLASSES)
    fewer = kda(kernel[kept][:, kept], LABELS[kept], classes=3)
    expected = np.c_[project(fewer, kernel[30:, kept]), np.zeros(4)]
    np.testing.assert_allclose(project(masked, kernel[30:]), expected, atol=1e-4)


def test_one_image_a_class_scores_one_and_identical_images_score_zero():
    own = project(kda(np.eye(4) + 1, np.arange(4), classes=4), np.eye(4) + 1)
    np.testing.assert_allclose(own, (4 * np.eye(4) - 1) / 3, atol=1e-3)
    assert not project(kda(np.ones((4, 4)), np.arange(4), classes=4), np.ones((1, 4))).any()


def test_portable():
    assert_portable(lambda k, y: kda(k, y, classes=CLASSES), np.ones((30, 12), "f"), LABELS)
