import numpy as np
from scipy import linalg
from sklearn.decomposition import KernelPCA

from fkjax.subspaces.ckfd import ckfd, fused_distances
from tests.lowering import assert_portable
from tests.subspaces.problems import LABELS, assert_same_distances, coordinates, gaussian, people


def test_matches_a_direct_solution():
    train, probes = people()
    kernel, rows = gaussian(train, train), gaussian(probes, train)
    principal = KernelPCA(19, kernel="precomputed").fit(kernel)
    points, tests = principal.transform(kernel), principal.transform(rows)
    means = np.array([points[label == LABELS].mean(0) for label in LABELS])
    within, between = (points - means).T @ (points - means), means.T @ means
    span, null = linalg.orth(within, 1e-9), linalg.null_space(within, 1e-9)
    fisher = linalg.eigh(span.T @ between @ span, span.T @ within @ span)[1][:, -4:]
    regular, irregular = ckfd(kernel, LABELS, classes=5)
    assert_same_distances(coordinates(regular, rows), tests @ span @ fisher)
    assert_same_distances(coordinates(irregular, rows), tests @ null)


def test_no_null_space_gives_no_irregular_directions():
    train, _ = people(dims=6)
    np.testing.assert_allclose(ckfd(train @ train.T, LABELS, classes=5)[1][0], 0, atol=1e-6)


def test_fusion_adds_shares_and_skips_padding():
    first, second = np.array([[1.0, 3, 9], [0, 0, 0]]), np.array([[5.0, 5, 9], [1, 4, 9]])
    labels = np.array([0, 1, -1])
    fused = fused_distances(first, second, labels, theta=2.0)
    np.testing.assert_allclose(fused, [[1, 2, np.inf], [0.2, 0.8, np.inf]], rtol=1e-6)
    assert_portable(fused_distances, first, second, labels)
