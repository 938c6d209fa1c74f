import numpy as np
from scipy.linalg import orth
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris
from sklearn.decomposition import KernelPCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from fkjax.subspaces.gda import gda
from tests.subspaces.problems import LABELS, assert_same_distances, coordinates, gaussian, people


def test_iris_has_the_published_eigenvalues():
    x, labels = load_iris(return_X_y=True)
    x = (x - x.mean(0)) / x.std(0, ddof=1)
    kernel = np.exp(-cdist(x, x, "sqeuclidean") / 0.7)
    points = coordinates(gda(kernel, labels, classes=3), kernel)
    ratios = (points.reshape(3, 50, 2).mean(1) ** 2).mean(0) / points.var(0)
    np.testing.assert_allclose(ratios, [0.99990, 0.98594], atol=1e-5)


def test_matches_kernel_pca_then_lda_with_unit_directions():
    train, probes = people(dims=6)
    kernel, rows = gaussian(train, train), gaussian(probes, train)
    values = KernelPCA(kernel="precomputed").fit(kernel).eigenvalues_
    principal = KernelPCA(np.sum(values > 0.1 * values[0]), kernel="precomputed").fit(kernel)
    lda = LinearDiscriminantAnalysis(solver="eigen").fit(principal.transform(kernel), LABELS)
    directions = lda.scalings_[:, :4] / np.linalg.norm(lda.scalings_[:, :4], axis=0)
    actual = coordinates(gda(kernel, LABELS, classes=5, cutoff=0.1), rows)
    assert_same_distances(actual, principal.transform(rows) @ directions)


def test_tied_directions_are_orthonormal_in_feature_space():
    train, probes = people()
    centred = train - train.mean(0)
    span = orth(np.linalg.pinv(centred) @ np.eye(5)[LABELS], rcond=1e-8)
    actual = coordinates(gda(train @ train.T, LABELS, classes=5), probes @ train.T)
    assert_same_distances(actual, probes @ span)


def test_a_constant_kernel_has_no_directions():
    np.testing.assert_array_equal(gda(np.full((20, 20), 0.3), LABELS, classes=5).coefficients, 0)
