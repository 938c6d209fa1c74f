import jax
import numpy as np
import pytest

from fkjax.kernels.regions import extract, grid_shape, sliding_regions, window_sums
from tests import reference


@pytest.mark.parametrize(
    ("size", "window", "count"),
    [((44, 36), (6, 8), 1131), ((44, 36), (12, 16), 693), ((88, 72), (48, 64), 369)],
)
def test_counts_windows_as_the_thesis_does(size, window, count):
    assert len(sliding_regions(size, window)) == count


def test_random_grids_match_the_reference(rng):
    for _ in range(100):
        size, stride = rng.integers(1, 12, 2), rng.integers(1, 6)
        window = rng.integers(1, size + 1)
        corners = sliding_regions(size, window, stride)
        np.testing.assert_array_equal(corners, reference.corners(size, window, stride))
        assert np.prod(grid_shape(size, window, stride)) == len(corners)


@pytest.mark.parametrize("shape", [(3, 7, 6), (3, 7, 6, 2)])
def test_extracts_every_window_under_vmap(rng, shape):
    maps, corners = rng.integers(0, 256, shape, np.uint8), reference.corners((7, 6), (3, 4))
    windows = jax.vmap(lambda corner: extract(maps, corner, window=(3, 4)))(np.array(corners))
    np.testing.assert_array_equal(windows, [reference.cut(maps, c, (3, 4)) for c in corners])


@pytest.mark.parametrize("stride", [1, 3])
def test_sums_each_window(rng, stride):
    cells = rng.integers(0, 9, (9, 8))
    expected = [
        cells[t : t + 2, u : u + 4].sum() for t, u in reference.corners((9, 8), (2, 4), stride)
    ]
    np.testing.assert_array_equal(
        window_sums(cells, window=(2, 4), stride=stride).ravel(), expected
    )


@pytest.mark.parametrize(
    ("window", "stride"),
    [((23, 4), 1), ((4, 19), 1), ((0, 4), 1), ((4,), 1), (4, 1), ((2.5, 4), 1), ((4, 4), 0)],
)
def test_refuses_a_window_that_cannot_slide(window, stride):
    with pytest.raises(ValueError, match="fit its 22x18 image"):
        sliding_regions((22, 18), window, stride)
