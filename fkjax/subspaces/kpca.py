"""Kernel principal component analysis. On the linear kernel it is PCA (eigenfaces)."""

import functools

import jax
import jax.numpy as jnp

from fkjax.eigen import scale
from fkjax.shapes import Kernel, Labels
from fkjax.subspaces.subspace import Subspace, from_centred, spectrum, without_padding


@functools.partial(jax.jit, static_argnames="components")
def kpca(
    kernel: Kernel, labels: Labels | None = None, *, components: int, whiten: bool = False
) -> Subspace:
    """Returns the `components` directions of most variance.

    With the centred kernel P G P', the coefficients are P G^-1/2. `whiten` gives the training
    images unit variance along each. `labels` only marks padding. Costs O(images^3), or
    O(images^2 components) for a few components of many images.
    """
    if components < 1:
        raise ValueError(f"components must be at least 1, got {components}.")
    if labels is None:
        labels = jnp.zeros(jnp.shape(kernel)[:1], jnp.int32)
    kernel, real = without_padding(kernel, labels)
    values, vectors = spectrum(kernel, real, count=components)
    white = scale(vectors, values, -1.0) * jnp.sqrt(real.sum(dtype=kernel.dtype))
    coefficients = jnp.where(whiten, white, scale(vectors, values, -0.5))
    unused = components - coefficients.shape[1]
    return from_centred(jnp.pad(coefficients, ((0, 0), (0, unused))), kernel, real)
