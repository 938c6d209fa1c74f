"""One subspace and one nearest-neighbour vote for each module.

Modules are taken one at a time, so no kernel matrix outlives its module.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int, Real

from fkjax.kernels.functions import gaussian_kernel, squared_distances
from fkjax.modular.pooled import Modules, vector_pca
from fkjax.numerics import as_float, divide, matmul, sqrt
from fkjax.shapes import Labels, Maps, Scalar
from fkjax.subspaces.gda import gda
from fkjax.subspaces.kpca import kpca
from fkjax.subspaces.neighbours import class_distances
from fkjax.subspaces.subspace import Subspace, membership, project

METHODS = ("pca", "kpca", "gda")
_TIE_BREAK = 0.1  # The most that nearness adds to a score, in votes.


class Voter(NamedTuple):
    """One module's classifier. In a `Committee` each field has a leading axis of modules."""

    pixels: Int[Array, "pixels"]
    sigma: Float[Array, ""]  # Of the Gaussian kernel
    subspace: Subspace
    points: Float[Array, "images dims"]  # The training images in the subspace


class Committee(NamedTuple):
    """Every module's classifier, and the training data that they share."""

    voters: Voter
    landmarks: Float[Array, "places channels landmarks"] | None  # None for PCA
    labels: Int[Array, "images"]


def check_method(method: str) -> None:
    """Refuses a kind of subspace that `fit_committee` does not know."""
    if method not in METHODS:
        raise ValueError(f"method must be one of {', '.join(METHODS)}, got {method!r}.")


def _by_place(maps: Maps) -> Float[Array, "height*width channels images"]:
    """In this order a module is a few contiguous rows."""
    maps = as_float(maps)
    return jnp.moveaxis(maps, 0, -1).reshape(-1, maps.shape[3], len(maps))


def _cut(places: Array, pixels: Array) -> Array:
    return places[pixels].reshape(-1, places.shape[2]).T


def _inputs(places: Array, landmarks: Array | None, pixels: Array, sigma: Array) -> Array:
    """Returns what a module's subspace projects: its vectors, or their kernel rows."""
    if landmarks is None:
        return _cut(places, pixels)
    return gaussian_kernel(_cut(places, pixels), _cut(landmarks, pixels), sigma=sigma)


@functools.partial(jax.jit, static_argnames=("method", "components", "classes", "landmarks"))
def fit_committee(
    maps: Maps,
    labels: Labels,
    pixels: Modules,
    *,
    method: str,
    components: int,
    classes: int,
    bandwidth: Scalar = 1.0,
    landmarks: int = 128,
) -> Committee:
    """Fits a subspace to each module.

    Args:
        method: "pca", or "kpca" or "gda" on a Gaussian kernel.
        components: the dimensions that PCA and kernel PCA keep. GDA keeps classes - 1.
        classes: the number of classes.
        bandwidth: 2 sigma^2, in units of the module's mean squared distance between images.
        landmarks: kernel PCA finds its directions on at most so many evenly spaced images, so
            that a module costs O(landmarks^3) and not O(images^3). All images are projected.
    """
    check_method(method)
    places, labels = _by_place(maps), jnp.asarray(labels)
    count = min(landmarks, len(labels)) if method == "kpca" else len(labels)
    rows = np.arange(count) * len(labels) // count
    anchors = None if method == "pca" else places[:, :, rows]

    def fit(module: Array) -> Voter:
        sigma = sqrt(bandwidth * _cut(places, module).var(0).sum())
        inputs = _inputs(places, anchors, module, sigma)
        if method == "pca":
            subspace = vector_pca(inputs, components=components)
        elif method == "kpca":
            subspace = kpca(inputs[rows], components=components)
        else:
            subspace = gda(inputs, labels, classes=classes)
        return Voter(module, sigma, subspace, project(subspace, inputs))

    return Committee(jax.lax.map(fit, jnp.asarray(pixels)), anchors, labels)


def nearest_shares(distances: Array, neighbours: int) -> Array:
    """Splits one vote equally among the nearest `neighbours` on the last axis of `distances`.

    Any that tie with the last of them share too, so a flat module favours nobody.
    """
    reach = distances.min(-1, keepdims=True)
    for _ in range(neighbours - 1):  # A few passes: XLA sorts slowly on the CPU.
        further = jnp.where(distances > reach, distances, jnp.inf).min(-1, keepdims=True)
        enough = jnp.sum(distances <= reach, -1, keepdims=True) >= neighbours
        reach = jnp.where(enough | jnp.isinf(further), reach, further)
    near = (distances <= reach).astype(distances.dtype)
    return near / near.sum(-1, keepdims=True)


def _distances(voter: Voter, landmarks: Array | None, places: Array) -> Array:
    inputs = _inputs(places, landmarks, voter.pixels, voter.sigma)
    return squared_distances(project(voter.subspace, inputs), voter.points)


@functools.partial(jax.jit, static_argnames=("classes", "neighbours"))
def vote_shares(
    committee: Committee,
    maps: Maps,
    weights: Real[ArrayLike, "modules images"],
    *,
    classes: int,
    neighbours: int = 1,
) -> Float[Array, "images classes"]:
    """Returns each class's share of the votes.

    `weights` are scaled to sum to one for each probe. Under a tenth of an average vote is added for
    nearness over all modules, which settles ties and ranks the classes that got no vote. Costs
    O(modules probes images dims).
    """
    places, weights = _by_place(maps), as_float(weights)
    weights = divide(weights, weights.sum(0, keepdims=True))

    def count(totals: tuple[Array, ...], item: tuple[Voter, Array]) -> tuple[tuple, None]:
        (votes, far), (voter, weight) = totals, item
        distances = _distances(voter, committee.landmarks, places)
        votes += weight[:, None] * nearest_shares(distances, neighbours)
        far += divide(weight, voter.points.var(0).sum())[:, None] * distances
        return (votes, far), None

    zeros = jnp.zeros((places.shape[2], len(committee.labels)), places.dtype)
    (votes, far), _ = jax.lax.scan(count, (zeros, zeros), (committee.voters, weights))
    nearness = 1 / (1 + class_distances(far, committee.labels, classes=classes))
    shares = matmul(votes, membership(committee.labels, classes).astype(votes.dtype))
    return shares + _TIE_BREAK / len(weights) * nearness


@functools.partial(jax.jit, static_argnames="neighbours")
def votes_for(
    committee: Committee, maps: Maps, label: Int[ArrayLike, ""], *, neighbours: int = 1
) -> Float[Array, "modules images"]:
    """Returns the part of each module's vote that goes to class `label`."""
    places = _by_place(maps)

    def of_module(voter: Voter) -> Array:
        shares = nearest_shares(_distances(voter, committee.landmarks, places), neighbours)
        return jnp.where((committee.labels == label)[None, :], shares, 0).sum(1)

    return jax.lax.map(of_module, committee.voters)
