"""Modular PCA: one basis pooled over all modules, and L1 distances within it."""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int, Real

from fkjax.eigen import leading_eigenpairs
from fkjax.numerics import as_float, matmul
from fkjax.shapes import Maps
from fkjax.subspaces.subspace import Subspace, project

Modules = Int[ArrayLike, "modules pixels"]  # Places in the flattened map.


@functools.partial(jax.jit, static_argnames="components")
def vector_pca(vectors: Real[ArrayLike, "samples dims"], *, components: int) -> Subspace:
    """Returns up to `components` principal directions of `vectors`.

    The result projects the vectors themselves, not kernel rows. Directions along which they do not
    vary are zero. Costs O(samples dims^2 + dims^3), far less than `kpca` on the linear kernel when
    modules are small.
    """
    if components < 1:
        raise ValueError(f"components must be at least 1, got {components}.")
    vectors = as_float(vectors)
    mean = vectors.mean(0)
    centred = vectors - mean[None, :]
    values, basis = leading_eigenpairs(matmul(centred.T, centred))
    varies = values.diagonal() > 8 * jnp.finfo(values.dtype).eps * values.trace()
    basis = jnp.where(varies[None, :], basis, 0)[:, :components]
    return Subspace(basis, -matmul(mean, basis))


def _module_vectors(maps: Maps, pixels: Modules) -> Float[Array, "images*modules dims"]:
    maps, pixels = as_float(maps), jnp.asarray(pixels)
    flat = maps.reshape(len(maps), -1, maps.shape[3])
    return flat[:, pixels].reshape(len(maps) * len(pixels), -1)


@functools.partial(jax.jit, static_argnames="components")
def pooled_pca(maps: Maps, pixels: Modules, *, components: int) -> Subspace:
    """Returns one PCA of all modules of all `maps`."""
    return vector_pca(_module_vectors(maps, pixels), components=components)


@jax.jit
def pooled_coordinates(
    subspace: Subspace, maps: Maps, pixels: Modules
) -> Float[Array, "images modules components"]:
    """Returns every module's coordinates in the pooled basis."""
    coordinates = project(subspace, _module_vectors(maps, pixels))
    return coordinates.reshape(jnp.shape(maps)[0], jnp.shape(pixels)[0], -1)
