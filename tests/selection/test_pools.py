import numpy as np
import pytest

from fkjax.selection.pools import covered_area, next_pool
from tests import reference


@pytest.mark.parametrize("stride", [1, 2])
def test_random_subsets_give_the_reference_pool(rng, stride):
    corners = reference.corners((22, 18), (6, 8), stride)
    for _ in range(10):
        count, overlap = rng.integers(1, 6), rng.choice([0.5, 0.75, 0.75, 1])
        subset = np.r_[rng.choice(len(corners), count), [-1] * (5 - count)].astype(int)
        expected = reference.coverage((22, 18), [corners[i] for i in subset[:count]], (6, 8))
        covered = covered_area(subset, size=(22, 18), window=(6, 8), stride=stride)
        np.testing.assert_array_equal(covered, expected)
        pool = next_pool(covered, size=(44, 36), window=(12, 16), stride=stride, overlap=overlap)
        assert list(np.flatnonzero(pool)) == reference.next_pool(
            expected, (12, 16), stride, overlap
        )


def test_exactly_three_quarters_is_enough():
    covered = np.array([[1, 1, 0, 0]] * 2, bool)
    pool = next_pool(covered, size=(4, 8), window=(4, 4))
    np.testing.assert_array_equal(pool, [True, True, False, False, False])


def test_the_best_covered_windows_serve_if_none_qualifies():
    covered = np.array([[0, 0, 0, 1]] * 2, bool)
    pool = next_pool(covered, size=(4, 8), window=(4, 4))
    np.testing.assert_array_equal(pool, [False, False, False, False, True])
