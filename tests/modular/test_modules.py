import numpy as np
import pytest

from fkjax.modular.modules import Blocks, Neighbourhoods, cell_totals, pixel_numbers


def test_blocks_cover_each_pixel_once():
    pixels = pixel_numbers(Blocks((4, 2)), (8, 6))
    assert pixels.shape == (6, 8)
    assert sorted(pixels.ravel()) == list(range(48))


def test_a_hand_placed_window_is_a_slice():
    places = np.arange(44 * 36).reshape(44, 36)
    pixels = pixel_numbers(Blocks((16, 20), ((0, 0), (28, 16))), places.shape)
    np.testing.assert_array_equal(pixels[1], places[28:, 16:].ravel())


def test_there_are_1920_distinct_pairs_and_none_leaves_its_neighbourhood():
    pixels = pixel_numbers(Neighbourhoods(), (64, 64))
    assert pixels.shape == (1920, 32)
    assert len({frozenset(module) for module in pixels.tolist()}) == 1920
    assert not np.ptp(pixels // 64 // 16, axis=1).any()
    assert not np.ptp(pixels % 64 // 16, axis=1).any()
    assert set(np.bincount(pixels.ravel())) == {15}


def test_a_modules_value_is_shared_by_its_cells():
    boxes, totals = cell_totals(Neighbourhoods((2, 2), (2, 6)), (2, 6), np.array([2.0, 4.0, 8.0]))
    np.testing.assert_allclose(boxes, [[0, left / 3, 1, 1 / 3] for left in range(3)])
    np.testing.assert_allclose(totals, [3, 5, 6])


@pytest.mark.parametrize(
    ("modules", "message"),
    [
        (Blocks((5, 5)), "do not tile"),
        (Blocks((0, 4)), "do not tile"),
        (Blocks((8, 8), ((9, 0),)), "inside the map"),
        (Blocks((8, 8), ((-1, 0),)), "inside the map"),
        (Neighbourhoods((4, 4), (4, 4)), "only one cell"),
    ],
)
def test_modules_that_do_not_fit_are_refused(modules, message):
    with pytest.raises(ValueError, match=message):
        modules.place((16, 16))
