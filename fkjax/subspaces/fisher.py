"""Fisher's discriminant: after PCA for many classes, and in kernel space for two."""

import functools

import jax
import jax.numpy as jnp
from jax.scipy.linalg import cho_solve, solve_triangular
from jaxtyping import Array

from fkjax.eigen import scale
from fkjax.numerics import divide, matmul
from fkjax.shapes import Kernel, Labels, Scalar
from fkjax.subspaces.subspace import (
    Subspace,
    between_directions,
    centre_rows,
    from_centred,
    mean_row,
    spectrum,
    unit_membership,
    within_scatter,
    without_padding,
)


@functools.partial(jax.jit, static_argnames="classes")
def fisher(
    kernel: Kernel,
    labels: Labels,
    *,
    classes: int,
    components: Scalar | None = None,
    ridge: Scalar = 1e-2,
) -> Subspace:
    """Returns classes - 1 LDA directions after PCA. On the linear kernel they are Fisherfaces.

    PCA keeps `components` dimensions. `ridge` times their mean variance is added to the
    within-class scatter, and the directions whiten that sum. The original method keeps
    images - classes dimensions and has no ridge, which overfits badly with few images a person, so
    the default keeps them all and relies on the ridge. Costs O(images^3).
    """
    kernel, real = without_padding(kernel, labels)
    members = unit_membership(labels, classes, kernel.dtype)
    values, vectors = spectrum(kernel, real)
    if components is not None:
        values = jnp.where(jnp.arange(len(values))[None, :] < components, values, 0)
    points = scale(vectors, values, 0.5)
    factor = _scatter_factor(points, members, divide(ridge, jnp.count_nonzero(values.diagonal())))
    _, directions = between_directions(solve_triangular(factor, points.T, lower=True).T, members)
    directions = solve_triangular(factor, directions, lower=True, trans="T")
    return from_centred(matmul(scale(vectors, values, -0.5), directions), kernel, real)


@jax.jit
def kfd(kernel: Kernel, labels: Labels, *, ridge: Scalar = 1e-3) -> Subspace:
    """Returns the kernel Fisher direction between classes 0 and 1 (Mika et al., recalled).

    The coefficients are (N + r I)^-1 (m1 - m0), with m the class means of the kernel's rows, N
    their within-class scatter and r `ridge` times the mean diagonal of their total scatter. They
    are scaled so that the class means project to -1 and +1. Costs O(images^3).
    """
    kernel, real = without_padding(kernel, labels)
    members = unit_membership(labels, 2, kernel.dtype)
    first, second = (mean_row(kernel, members[:, label] > 0) for label in (0, 1))
    gap = jnp.where(jnp.any(members > 0, axis=0).all(), second - first, 0)
    factor = _scatter_factor(centre_rows(kernel, real), members, divide(ridge, real.sum()))
    direction = cho_solve((factor, True), gap)
    coefficients = divide(2 * direction, matmul(gap, direction))[:, None]
    return Subspace(coefficients, -matmul((first + second) / 2, coefficients))


def _scatter_factor(points: Array, members: Array, share: Array) -> Array:
    """Returns the Cholesky factor of the within-class scatter plus a share of the total trace."""
    ridge = jnp.sum(points * points) * jnp.maximum(share, 8 * jnp.finfo(points.dtype).eps)
    identity = jnp.eye(points.shape[1], dtype=points.dtype)
    scatter = within_scatter(points, members)
    return jnp.linalg.cholesky(scatter + jnp.where(ridge > 0, ridge, 1) * identity)
