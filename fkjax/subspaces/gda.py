"""Generalised discriminant analysis (Baudat and Anouar)."""

import functools

import jax
import jax.numpy as jnp
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array

from fkjax.eigen import scale
from fkjax.numerics import divide, matmul, norm
from fkjax.shapes import Kernel, Labels, Scalar
from fkjax.subspaces.subspace import (
    Subspace,
    between_directions,
    from_centred,
    spectrum,
    unit_membership,
    without_padding,
)

# Eigenvalues lie in [0, 1]. Float32 cannot tell apart the eigenvectors of two that are closer
# than this, and float64 uses the same figure so that both give the same distances.
_TIE = 3e-4


@functools.partial(jax.jit, static_argnames="classes")
def gda(kernel: Kernel, labels: Labels, *, classes: int, cutoff: Scalar = 1e-3) -> Subspace:
    """Returns the classes - 1 discriminant directions of a kernel.

    The centred kernel is P G P', without eigenvalues under `cutoff` times the largest. With b the
    leading eigenvectors of P'WP (W averages within a class) the coefficients are P G^-1 b, scaled
    to unit length in feature space. Directions whose eigenvalues tie are made orthonormal there
    too, so distances do not depend on an arbitrary basis. The default `cutoff` is the paper's;
    large sets want a smaller one. Costs one eigendecomposition of each of the sizes `images` and
    `classes`.
    """
    kernel, real = without_padding(kernel, labels)
    values, vectors = spectrum(kernel, real, cutoff)
    ratios, directions = between_directions(vectors, unit_membership(labels, classes, kernel.dtype))
    directions = _orthonormalise_ties(scale(directions.T, values, -0.5).T, ratios)
    return from_centred(matmul(vectors, scale(directions.T, values, -0.5).T), kernel, real)


def _orthonormalise_ties(directions: Array, ratios: Array) -> Array:
    """Gram-Schmidt within each run of tied `ratios`, as one block-diagonal Cholesky factor."""
    directions = divide(directions, norm(directions, axis=0, keepdims=True))
    run = jnp.cumsum(-jnp.diff(ratios, prepend=ratios[:1]) > _TIE)
    gram = jnp.where(run[:, None] == run[None, :], matmul(directions.T, directions), 0)
    # Just over one, so that zero or nearly dependent columns still factorise.
    diagonal = 1 + 16 * jnp.finfo(gram.dtype).eps
    factor = jnp.linalg.cholesky(jnp.where(jnp.eye(len(gram), dtype=bool), diagonal, gram))
    return solve_triangular(factor, directions.T, lower=True).T
