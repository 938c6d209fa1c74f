import numpy as np
from sklearn.decomposition import PCA, KernelPCA

from fkjax.subspaces.kpca import kpca
from fkjax.subspaces.subspace import basis_vectors
from tests.subspaces.problems import assert_same_distances, coordinates, gaussian, people


def test_matches_kernel_pca():
    train, probes = people()
    kernel, rows = gaussian(train, train), gaussian(probes, train)
    expected = KernelPCA(6, kernel="precomputed").fit(kernel).transform(rows)
    np.testing.assert_allclose(
        abs(coordinates(kpca(kernel, components=6), rows)), abs(expected), atol=1e-4
    )


def test_linear_kernel_gives_pca_and_its_eigenfaces():
    train, probes = people()
    subspace, oracle = kpca(train @ train.T, components=6), PCA(6).fit(train)
    assert_same_distances(coordinates(subspace, probes @ train.T), oracle.transform(probes))
    overlap = np.asarray(basis_vectors(subspace, train)) @ oracle.components_.T
    np.testing.assert_allclose(abs(overlap), np.eye(6), atol=1e-4)


def test_whitens_and_leaves_dimensions_past_the_rank_zero():
    train, _ = people(dims=3)
    kernel = train @ train.T
    points = coordinates(kpca(kernel, components=25, whiten=True), kernel)
    np.testing.assert_allclose(points.T @ points / 20, np.diag(np.arange(25) < 3), atol=1e-4)
