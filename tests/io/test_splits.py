import numpy as np
import pytest

from fkjax.io.dataset import Dataset
from fkjax.io.identity import content_ids
from fkjax.io.splits import split


def dataset(values, train=None):
    images = np.reshape(values, (12, 1, 1))
    return Dataset(images, np.array(list("ba" * 6)), tuple("abcdefghijkl"), train)


def test_the_plain_rule():
    rng = np.random.default_rng(4)
    orders = np.array([rng.permutation(np.arange(start, 12, 2)) for start in (1, 0)])
    train, test = split(dataset(range(12)), seed=4)
    np.testing.assert_array_equal(train, orders[:, :3].ravel())
    np.testing.assert_array_equal(test, orders[:, 3:].ravel())


@pytest.mark.parametrize("column", [None, np.arange(12) < 6])
def test_copies_never_cross(column):
    data = dataset(np.arange(12) % 8, column)
    assert content_ids(data.images).tolist() == [*range(8), *range(4)]
    for seed in range(5):
        train, test = (set(side % 8) for side in split(data, seed=seed))
        assert len(train) == 6 and test == set(range(8)) - train


@pytest.mark.parametrize("count", [0, 6, 7])
def test_too_few_images(count):
    with pytest.raises(ValueError, match="--train_per_class"):
        split(dataset(range(12)), train_per_class=count)
