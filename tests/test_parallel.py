import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from fkjax.parallel import chunked, map_devices, map_threads, one_at_a_time


@pytest.mark.parametrize(
    ("count", "size", "sizes"),
    [(1, 4, {4}), (4, 4, {4}), (23, 4, {4}), (3, 64, {16}), (70, 64, {64, 16}), (90, 64, {64})],
)
def test_chunks_have_few_shapes_and_keep_the_rows_in_order(count, size, sizes):
    seen, rows = set(), np.arange(2 * count).reshape(count, 2)

    def scale(chunk, factor, *, plus):
        seen.add(len(chunk["rows"]))
        return factor * chunk["rows"] + plus, None

    result, _ = chunked(scale, {"rows": rows}, 2, size=size, plus=1)
    np.testing.assert_array_equal(result, 2 * rows + 1)
    assert seen == sizes


def test_chunks_work_under_jit_vmap_and_grad(rng):
    def total(rows, factor):
        return chunked(lambda chunk, factor: factor * chunk**2, rows, factor, size=4).sum()

    rows = rng.normal(size=(2, 11)).astype(np.float32)
    squares = (rows**2).sum(1)
    np.testing.assert_allclose(jax.vmap(total, (0, None))(rows, 3.0), 3 * squares, rtol=1e-6)
    np.testing.assert_allclose(jax.grad(total)(rows[0], 3.0), 6 * rows[0], rtol=1e-6)
    np.testing.assert_allclose(jax.jit(lambda: total(rows[0], 1.0))(), squares[0], rtol=1e-6)


def test_one_at_a_time_factorises_no_batch_and_has_a_gradient():
    def root(scale):
        return one_at_a_time(jnp.linalg.cholesky)(scale * jnp.eye(3), upper=True)[0, 0]

    scales = jnp.array([4.0, 9.0])
    np.testing.assert_allclose(jax.vmap(root)(scales), [2, 3])
    np.testing.assert_allclose(jax.vmap(jax.grad(root))(scales), [1 / 4, 1 / 6])
    calls = re.findall(r"lapack.*", jax.jit(jax.vmap(root)).lower(scales).as_text())
    assert calls and not any("2x3x3" in call for call in calls)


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
