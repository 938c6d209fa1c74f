import jax
import numpy as np
import pytest

from fkjax.parallel import map_chunks, map_devices, map_threads


@pytest.mark.parametrize("count", [1, 4, 5, 23])
def test_chunks_have_one_shape_and_keep_the_rows_in_order(count):
    shapes, rows = set(), np.arange(2 * count).reshape(count, 2)

    def double(chunk):
        shapes.add(chunk.shape)
        return 2 * chunk

    np.testing.assert_array_equal(map_chunks(double, rows, 4), 2 * rows)
    assert shapes == {(4, 2)}


def test_threads_keep_the_order_and_pass_on_errors():
    assert map_threads(str, range(50)) == [str(n) for n in range(50)]
    with pytest.raises(ZeroDivisionError):
        map_threads(lambda n: 1 / n, [1, 0, 2])


def test_mapping_over_devices_takes_and_returns_pytrees():
    def function(item, scale):
        return {"sum": scale * (item[0] + item[1].sum())}

    items = np.arange(5.0), np.ones((5, 3))
    result = jax.jit(lambda items, scale: map_devices(function, items, scale))(items, 2.0)
    np.testing.assert_array_equal(result["sum"], 2 * (np.arange(5) + 3))
