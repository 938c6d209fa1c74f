import functools

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from fkjax.subspaces.neighbours import class_distances, nearest_neighbour, pairwise_distances
from tests.lowering import assert_portable


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "l1"])
def test_distances_match_scipy(rng, metric):
    x, y = rng.normal(size=(5, 7)), rng.normal(size=(6, 7))
    distances = functools.partial(pairwise_distances, metric=metric)
    expected = cdist(x, y, metric.replace("l1", "cityblock"))
    np.testing.assert_allclose(distances(x, y), expected, atol=1e-5)
    np.testing.assert_array_equal(distances(0 * x, 0 * y), metric == "cosine")
    assert_portable(distances, x, y)


def test_refuses_an_unknown_metric():
    with pytest.raises(ValueError, match="euclidean, cosine, l1"):
        pairwise_distances(np.eye(2), np.eye(2), metric="l3")


def test_padding_is_never_nearest_and_empty_classes_are_infinitely_far():
    distances, labels = np.array([[3.0, 0, 2, 5], [1, 0, 4, 2]]), np.array([0, -1, 2, 0])
    by_class = functools.partial(class_distances, classes=3)
    np.testing.assert_array_equal(by_class(distances, labels), [[3, np.inf, 2], [1, np.inf, 4]])
    np.testing.assert_array_equal(nearest_neighbour(distances, labels), [2, 0])
    assert_portable(by_class, distances, labels)
    assert_portable(nearest_neighbour, distances, labels)
