"""The leading eigenpairs of a symmetric matrix."""

import jax
import jax.numpy as jnp
import numpy as np

from fkjax.numerics import matmul

_LARGE = 1024  # Under this size, a full decomposition is as fast.
_ROUNDS = 12

Pairs = tuple[jax.Array, jax.Array]


def _dense(matrix: jax.Array, count: int | None) -> Pairs:
    values, vectors = jnp.linalg.eigh(matrix)
    return values[::-1][:count], vectors[:, ::-1][:, :count]


def leading_eigenpairs(matrix: jax.Array, count: int | None = None) -> Pairs:
    """Returns the `count` largest eigenvalues (all if None), largest first, and their vectors.

    A few of many are found by subspace iteration on twice as many vectors. If their residuals do
    not fall to the level of rounding, the full decomposition is used after all.
    """
    size = len(matrix)
    if count is None or size < _LARGE or 10 * count > size:
        return _dense(matrix, count)
    tolerance = 8 * jnp.finfo(matrix.dtype).eps

    def refine(_: jax.Array, state: tuple) -> tuple:
        def iterate(values: jax.Array, vectors: jax.Array, images: jax.Array, _: bool) -> tuple:
            basis = jnp.linalg.qr(matmul(matrix, images))[0]
            images = matmul(matrix, basis)
            values, mix = _dense(matmul(basis.T, images), None)
            vectors, images = matmul(basis, mix), matmul(images, mix)
            residuals = jnp.linalg.norm((images - vectors * values[None, :])[:, :count], axis=0)
            # Large negative eigenvalues would crowd out wanted ones.
            done = (residuals.max() <= tolerance * values[0]) & (values[count - 1] >= -values[-1])
            return values, vectors, images, done

        return jax.lax.cond(state[3], lambda *state: state, iterate, *state)

    key = jax.random.key(0)
    start = jax.random.rademacher(key, (size, 2 * count + 16), matrix.dtype)
    state = start[0], start, start, np.False_
    values, vectors, _, done = jax.lax.fori_loop(0, _ROUNDS, refine, state)
    return jax.lax.cond(
        done, lambda: (values[:count], vectors[:, :count]), lambda: _dense(matrix, count)
    )
