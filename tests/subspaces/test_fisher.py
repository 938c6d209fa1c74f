import numpy as np
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline

from fkjax.subspaces.fisher import fisher, kfd
from tests.subspaces.problems import LABELS, assert_same_distances, coordinates, gaussian, people


def test_matches_pca_then_lda():
    train, probes = people()
    oracle = make_pipeline(PCA(8), LinearDiscriminantAnalysis(solver="eigen")).fit(train, LABELS)
    subspace = fisher(train @ train.T, LABELS, classes=5, components=8, ridge=0.0)
    actual = coordinates(subspace, probes @ train.T) * np.sqrt(20)  # Scatter, not covariance.
    assert_same_distances(actual, oracle.transform(probes))


def test_two_class_direction_matches_the_formula():
    train, probes = people()
    kernel, rows, labels = gaussian(train, train), gaussian(probes, train), LABELS % 2
    means = np.array([kernel[labels == label].mean(0) for label in (0, 1)])
    residuals = kernel - means[labels]
    ridge = 0.01 * kernel.var(0).sum()
    direction = np.linalg.solve(residuals.T @ residuals + ridge * np.eye(20), means[1] - means[0])
    expected = (rows - means.mean(0)) @ direction / ((means[1] - means[0]) @ direction / 2)
    actual = coordinates(kfd(kernel, labels, ridge=0.01), rows)[:, 0]
    np.testing.assert_allclose(actual, expected, atol=1e-3)
    np.testing.assert_array_equal(actual > 0, labels)
