import functools

import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from sklearn.decomposition import PCA, KernelPCA
from sklearn.neighbors import KNeighborsClassifier

from fkjax.modular import voting
from fkjax.modular.modules import Neighbourhoods, pixel_numbers
from tests.lowering import assert_portable

LABELS = np.repeat(np.arange(4), 5)
PIXELS = pixel_numbers(Neighbourhoods((2, 2), (4, 4)), (4, 8))
fit = functools.partial(voting.fit_committee, components=3, classes=4)


@pytest.fixture
def maps(rng):
    """Training maps and probes, with two channels."""
    return rng.normal(size=(20, 4, 8, 2)).astype("f"), rng.normal(size=(9, 4, 8, 2)).astype("f")


def cut(maps, module):
    return maps.reshape(len(maps), 32, 2)[:, module].reshape(len(maps), -1).astype(float)


def sklearn_votes(train, probes, method, neighbours, rows):
    """Returns [modules, probes, classes]."""
    votes = []
    for module in PIXELS:
        x, y = cut(train, module), cut(probes, module)
        gamma = 1 / cdist(x, x, "sqeuclidean").mean()
        model = PCA(3).fit(x) if method == "pca" else KernelPCA(3, kernel="rbf", gamma=gamma)
        model.fit(x[rows])
        classifier = KNeighborsClassifier(neighbours).fit(model.transform(x), LABELS)
        votes.append(classifier.predict_proba(model.transform(y)))
    return np.array(votes)


@pytest.mark.parametrize(
    ("method", "neighbours", "landmarks"), [("pca", 3, 20), ("kpca", 1, 20), ("kpca", 1, 10)]
)
def test_votes_agree_with_scikit_learn(maps, rng, method, neighbours, landmarks):
    train, probes = maps
    committee = fit(train, LABELS, PIXELS, method=method, landmarks=landmarks)
    votes = sklearn_votes(train, probes, method, neighbours, slice(None, None, 20 // landmarks))
    weights = rng.uniform(size=(12, 9))
    shares = voting.vote_shares(committee, probes, weights, classes=4, neighbours=neighbours)
    nearness = shares - np.einsum("mp,mpc->pc", weights / weights.sum(0), votes)
    assert 0 < nearness.min() <= nearness.max() < 0.1 / 12
    one = voting.votes_for(committee, probes, 2, neighbours=neighbours)
    np.testing.assert_allclose(one, votes[..., 2], atol=1e-6)


def test_gda_collapses_each_class_in_each_module(maps):
    committee = fit(maps[0], LABELS, PIXELS, method="gda")
    for points in np.asarray(committee.voters.points).reshape(12, 4, 5, 3):
        assert np.ptp(points, axis=1).max() < 1e-3 * pdist(points.mean(1)).min()


def test_a_tied_vote_goes_to_the_nearer_class():
    train = np.array([[0, 0], [1, 1]], "f").reshape(2, 1, 2, 1)
    probes = np.array([[0.4, 1], [0, 0.6]], "f").reshape(2, 1, 2, 1)
    committee = fit(train, np.arange(2), np.array([[0], [1]]), method="pca", classes=2)
    shares = voting.vote_shares(committee, probes, np.ones((2, 2)), classes=2)
    np.testing.assert_allclose(shares, 0.5, atol=0.05)
    assert shares.argmax(1).tolist() == [1, 0]


@pytest.mark.parametrize("method", voting.METHODS)
def test_flat_modules_favour_nobody(maps, method):
    committee = fit(np.full_like(maps[0], 0.3), LABELS, PIXELS, method=method, landmarks=20)
    votes = voting.votes_for(committee, maps[1], 0, neighbours=1)
    np.testing.assert_allclose(votes, 0.25, atol=1e-6)


def test_ties_share_and_there_may_be_fewer_images_than_neighbours():
    distances = jnp.array([[1, 2, 2, 3], [1, 1, 2, 3], [1, jnp.inf, jnp.inf, jnp.inf]])
    expected = [[1 / 3, 1 / 3, 1 / 3, 0], [0.5, 0.5, 0, 0], [1, 0, 0, 0]]
    np.testing.assert_allclose(voting.nearest_shares(distances, 2), expected)


@pytest.mark.parametrize("method", voting.METHODS)
def test_portable(maps, method):
    def score(train, probes):
        committee = fit(train, LABELS, PIXELS, method=method)
        shares = voting.vote_shares(committee, probes, jnp.ones((12, 9)), classes=4, neighbours=2)
        return shares, voting.votes_for(committee, probes, 0)

    assert_portable(score, *maps)
