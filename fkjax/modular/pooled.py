"""Modular PCA: one basis pooled over all modules, and L1 distances within it."""

import functools

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from fkjax.eigen import leading_eigenpairs
from fkjax.numerics import as_float, matmul
from fkjax.subspaces.subspace import Subspace, project


@functools.partial(jax.jit, static_argnames="components")
def vector_pca(vectors: ArrayLike, *, components: int) -> Subspace:
    """Returns up to `components` principal directions of `vectors` [samples, D].

    The result projects the vectors themselves, not kernel rows. It costs O(samples D^2 + D^3),
    far less than `kpca` on the linear kernel when modules are small. Directions along which the
    samples do not vary are zero.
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


def _module_vectors(maps: ArrayLike, pixels: ArrayLike) -> jax.Array:
    """Returns [images x modules, D]."""
    maps, pixels = as_float(maps), jnp.asarray(pixels)
    flat = maps.reshape(len(maps), -1, maps.shape[3])
    return flat[:, pixels].reshape(len(maps) * len(pixels), -1)


@functools.partial(jax.jit, static_argnames="components")
def pooled_pca(maps: ArrayLike, pixels: ArrayLike, *, components: int) -> Subspace:
    """Returns one PCA of all modules `pixels` [modules, pixels] of `maps` [images, H, W, C]."""
    return vector_pca(_module_vectors(maps, pixels), components=components)


@jax.jit
def pooled_coordinates(subspace: Subspace, maps: ArrayLike, pixels: ArrayLike) -> jax.Array:
    """Returns every module's coordinates in the pooled basis: [images, modules, components]."""
    coordinates = project(subspace, _module_vectors(maps, pixels))
    return coordinates.reshape(jnp.shape(maps)[0], jnp.shape(pixels)[0], -1)
