"""Complete kernel Fisher discriminant (Yang et al.). The formulas are recalled, not copied."""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Real

from fkjax.eigen import leading_eigenpairs, scale
from fkjax.numerics import as_float, divide, matmul
from fkjax.shapes import Kernel, Labels, Scalar
from fkjax.subspaces.subspace import (
    Subspace,
    between_directions,
    from_centred,
    spectrum,
    unit_membership,
    within_scatter,
    without_padding,
)


@functools.partial(jax.jit, static_argnames="classes")
def ckfd(
    kernel: Kernel, labels: Labels, *, classes: int, cutoff: Scalar = 0.0
) -> tuple[Subspace, Subspace]:
    """Returns the regular and the irregular subspace, each of classes - 1 dimensions.

    In KPCA space the within-class scatter splits into its range and its null space. Regular
    directions are Fisher's in the range, with unit within-class scatter. Irregular ones are the
    between-class directions in the null space, with unit length. An eigenvalue of the scatter
    counts as zero under `cutoff` times the total scatter's trace, or if it is lost in rounding.
    Costs two eigendecompositions of size `images`.
    """
    kernel, real = without_padding(kernel, labels)
    values, vectors = spectrum(kernel, real)
    members = unit_membership(labels, classes, kernel.dtype)
    points, trace = scale(vectors, values, 0.5), jnp.trace(values)
    # Dimensions that KPCA dropped hold no data, and must not pass for null space.
    unused = jnp.diag(jnp.where(values.diagonal() > 0, 0, trace))
    scatter, axes = leading_eigenpairs(within_scatter(points, members) + unused)
    null = scatter.diagonal()[None, :] <= trace * jnp.maximum(cutoff, 4 * jnp.finfo(trace).eps)

    def discriminant(basis: Array) -> Subspace:
        _, directions = between_directions(matmul(points, basis), members)
        coefficients = matmul(scale(vectors, values, -0.5), matmul(basis, directions))
        return from_centred(coefficients, kernel, real)

    whitening = scale(axes, jnp.where(null, 0, scatter), -0.5)
    return discriminant(whitening), discriminant(jnp.where(null, axes, 0))


@jax.jit
def fused_distances(
    regular: Real[ArrayLike, "others images"],
    irregular: Real[ArrayLike, "others images"],
    labels: Labels | None = None,
    *,
    theta: Scalar = 1.0,
) -> Float[Array, "others images"]:
    """Returns theta d1 / sum(d1) + d2 / sum(d2) for the two subspaces' distances.

    Sums run over the training images. Pass `labels` if some are padding: those stay out
    of the sums and are infinitely far.
    """
    real = True if labels is None else jnp.asarray(labels)[None, :] >= 0

    def shares(distances: ArrayLike) -> Array:
        distances = jnp.where(real, as_float(distances), 0)
        return divide(distances, distances.sum(1, keepdims=True))

    return jnp.where(real, shares(regular) * theta + shares(irregular), jnp.inf)
