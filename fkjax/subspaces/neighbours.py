"""Distances between projected images, and the nearest-neighbour rule."""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int, Real

from fkjax.kernels.functions import Others, Pairs, Rows, linear_kernel, squared_distances
from fkjax.numerics import as_float, divide, norm, sqrt
from fkjax.shapes import Labels


def _euclidean(x: Array, y: Array) -> Array:
    return sqrt(squared_distances(x, y))


def _cosine(x: Array, y: Array) -> Array:
    x, y = (divide(rows, norm(rows, axis=-1, keepdims=True)) for rows in (x, y))
    return jnp.clip(1 - linear_kernel(x, y), 0, 2)


def _l1(x: Array, y: Array) -> Array:
    # A row at a time: all the differences at once would take images x others x dims numbers.
    return jax.lax.map(lambda row: jnp.abs(y - row[None, :]).sum(1), x)


METRICS = {"euclidean": _euclidean, "cosine": _cosine, "l1": _l1}


@functools.partial(jax.jit, static_argnames="metric")
def pairwise_distances(x: Rows, y: Others, *, metric: str = "euclidean") -> Pairs:
    """Returns the distance between each pair of rows, in O(images others dims).

    `metric` is "euclidean", "l1" or "cosine" (one minus the cosine; one for a zero vector).
    """
    if metric not in METRICS:
        raise ValueError(f"metric must be one of {', '.join(METRICS)}, got {metric!r}.")
    return METRICS[metric](as_float(x), as_float(y))


@functools.partial(jax.jit, static_argnames="classes")
def class_distances(
    distances: Real[ArrayLike, "others images"], labels: Labels, *, classes: int
) -> Float[Array, "others classes"]:
    """Returns the distance to each class's nearest image.

    A class with no images is infinitely far. Costs O(others images).
    """
    return jax.ops.segment_min(as_float(distances).T, jnp.asarray(labels), classes).T


@jax.jit
def nearest_neighbour(
    distances: Real[ArrayLike, "others images"], labels: Labels
) -> Int[Array, "others"]:
    """Returns the label of the nearest real image. Ties go to the first."""
    labels = jnp.asarray(labels)
    return labels[jnp.argmin(jnp.where(labels[None, :] >= 0, as_float(distances), jnp.inf), axis=1)]
