"""Distances between projected images, and the nearest-neighbour rule."""

import functools

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from fkjax.kernels.functions import linear_kernel, squared_distances
from fkjax.numerics import as_float, divide, norm, sqrt


def _euclidean(x: jax.Array, y: jax.Array) -> jax.Array:
    return sqrt(squared_distances(x, y))


def _cosine(x: jax.Array, y: jax.Array) -> jax.Array:
    x, y = (divide(rows, norm(rows, axis=-1, keepdims=True)) for rows in (x, y))
    return jnp.clip(1 - linear_kernel(x, y), 0, 2)


def _l1(x: jax.Array, y: jax.Array) -> jax.Array:
    # A row at a time: all the differences at once would take N x M x D numbers.
    return jax.lax.map(lambda row: jnp.abs(y - row[None, :]).sum(1), x)


METRICS = {"euclidean": _euclidean, "cosine": _cosine, "l1": _l1}


@functools.partial(jax.jit, static_argnames="metric")
def pairwise_distances(x: ArrayLike, y: ArrayLike, *, metric: str = "euclidean") -> jax.Array:
    """Returns the distance between each pair of rows: [N, D], [M, D] -> [N, M], in O(N M D).

    `metric` is "euclidean", "l1" or "cosine" (one minus the cosine; one for a zero vector).
    """
    if metric not in METRICS:
        raise ValueError(f"metric must be one of {', '.join(METRICS)}, got {metric!r}.")
    return METRICS[metric](as_float(x), as_float(y))


@functools.partial(jax.jit, static_argnames="classes")
def class_distances(distances: ArrayLike, labels: ArrayLike, *, classes: int) -> jax.Array:
    """Returns the distance to each class's nearest image: [N, train] -> [N, classes].

    A class with no images is infinitely far. Costs O(N train).
    """
    return jax.ops.segment_min(as_float(distances).T, jnp.asarray(labels), classes).T


@jax.jit
def nearest_neighbour(distances: ArrayLike, labels: ArrayLike) -> jax.Array:
    """Returns the label [N] of the nearest real image, given `distances` [N, train].

    Ties go to the first.
    """
    labels = jnp.asarray(labels)
    return labels[jnp.argmin(jnp.where(labels[None, :] >= 0, as_float(distances), jnp.inf), axis=1)]
