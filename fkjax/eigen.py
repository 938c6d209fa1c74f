"""The leading eigenpairs of a symmetric matrix, with a derivative where eigenvalues tie.

Tied eigenvectors have no derivative, but the space that they span has. So they are not turned
within it, and the change goes to the off-diagonal of the eigenvalues' matrix L instead. Whatever
does not depend on the basis then has the right derivative, if it applies L through `scale`.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from fkjax.numerics import divide, matmul

_LARGE = 1024  # Under this size, a full decomposition is as fast.
_ROUNDS = 12  # More would rescue flatter spectra, but waste more before giving up on the flattest.

Pairs = tuple[Array, Array]


def _dense(matrix: Array, count: int | None) -> Pairs:
    values, vectors = jnp.linalg.eigh(matrix)
    return values[::-1][:count], vectors[:, ::-1][:, :count]


def _iterated(matrix: Array, count: int) -> Pairs:
    """Subspace iteration on twice as many vectors, or `_dense` if that does not converge."""
    tolerance = 8 * jnp.finfo(matrix.dtype).eps

    def refine(_: Array, state: tuple) -> tuple:
        def iterate(values: Array, vectors: Array, images: Array, _: bool) -> tuple:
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
    start = jax.random.rademacher(key, (len(matrix), 2 * count + 16), matrix.dtype)
    state = start[0], start, start, np.False_
    values, vectors, _, done = jax.lax.fori_loop(0, _ROUNDS, refine, state)
    return jax.lax.cond(
        done, lambda: (values[:count], vectors[:, :count]), lambda: _dense(matrix, count)
    )


@functools.partial(jax.custom_jvp, nondiff_argnums=(1,))
def leading_eigenpairs(
    matrix: Float[Array, "size size"], count: int | None = None
) -> tuple[Float[Array, "dims dims"], Float[Array, "size dims"]]:
    """Returns the diagonal matrix L of the `count` largest eigenvalues, and their vectors.

    The largest comes first, and None means all. A derivative always costs a full decomposition.
    """
    if count is None or len(matrix) < max(_LARGE, 10 * count):
        values, vectors = _dense(matrix, count)
    else:
        values, vectors = _iterated(matrix, count)
    return jnp.diag(values), vectors


@leading_eigenpairs.defjvp
def _eigenpairs_jvp(count: int | None, primals: tuple, tangents: tuple) -> tuple[Pairs, Pairs]:
    spectrum, basis = whole = leading_eigenpairs(primals[0])
    values, vectors = whole if count is None else leading_eigenpairs(primals[0], count)
    spectrum, eps = jnp.diagonal(spectrum), jnp.finfo(values.dtype).eps
    gaps = spectrum[None, :count] - spectrum[:, None]
    # Dividing by a smaller gap would magnify rounding errors past half of the digits.
    tied = abs(gaps) <= eps**0.5 / 4 * abs(spectrum[:, None]) + 8 * eps * abs(spectrum).max()
    pushes = matmul((tangents[0] + tangents[0].T) / 2, vectors)
    turns = divide(matmul(basis.T, pushes), jnp.where(tied, 0, gaps))
    growth = jnp.where(tied[:count], matmul(vectors.T, pushes), 0)
    return (values, vectors), (growth, matmul(basis, turns))


def _powers(values: Array, power: float) -> Array:
    diagonal = jnp.diagonal(values)[None, :]
    return jnp.where(diagonal > 0, jnp.where(diagonal > 0, diagonal, 1) ** power, 0)


@functools.partial(jax.custom_jvp, nondiff_argnums=(2,))
def scale(
    columns: Float[Array, "rows dims"], values: Float[Array, "dims dims"], power: float
) -> Float[Array, "rows dims"]:
    """Returns columns L^power for the diagonal matrix L of `values`. Its zeros stay zeros."""
    return columns * _powers(values, power)


@scale.defjvp
def _scale_jvp(power: float, primals: tuple, tangents: tuple) -> Pairs:
    (columns, values), half = primals, _powers(primals[1], (power - 1) / 2)
    growth = power * matmul(columns * half, tangents[1]) * half
    return scale(columns, values, power), tangents[0] * _powers(values, power) + growth
