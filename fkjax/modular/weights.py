"""Adaptive weights of modules' votes. The thesis gives the idea, so this is a reconstruction."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from fkjax.images.flow import optical_flow
from fkjax.modular.pooled import Modules
from fkjax.modular.voting import Committee, nearest_shares
from fkjax.numerics import as_float, divide, norm
from fkjax.shapes import Maps

_ROWS = 128  # Images whose distances to all the others are held at once.


class FaceModel(NamedTuple):
    """What the training images say about each module."""

    mean_face: Float[Array, "height width"]
    usual_flow: Float[Array, "modules"]  # The training images' mean flow from the mean face
    importance: Float[Array, "modules"]  # In (0, 1]


@functools.partial(jax.jit, static_argnames="neighbours")
def leave_one_out_accuracy(committee: Committee, *, neighbours: int = 1) -> Float[Array, "modules"]:
    """Returns the share of a training image's vote that its own class's others get."""
    labels = committee.labels
    numbers = jnp.arange(len(labels))

    def of_module(points: Array) -> Array:
        def of_image(image: Array) -> Array:
            distances = jnp.sum((points - points[image][None, :]) ** 2, 1)
            shares = nearest_shares(jnp.where(numbers == image, jnp.inf, distances), neighbours)
            return jnp.where(labels == labels[image], shares, 0).sum()

        return jax.lax.map(of_image, numbers, batch_size=_ROWS).mean()

    return jax.lax.map(of_module, committee.voters.points)


def _module_flow(maps: Maps, mean_face: Array, pixels: Array) -> Float[Array, "modules images"]:
    """Returns the mean length of the flow in each module."""
    lengths = norm(optical_flow(as_float(maps).mean(3), mean_face), axis=3)
    return lengths.reshape(len(lengths), -1).T[pixels].mean(1)


@functools.partial(jax.jit, static_argnames="neighbours")
def fit_face_model(committee: Committee, maps: Maps, *, neighbours: int = 1) -> FaceModel:
    """Learns the mean face of the training `maps`.

    A module's importance is the share of modules whose leave-one-out accuracy is no higher.
    """
    mean_face = as_float(maps).mean((0, 3))
    usual = _module_flow(maps, mean_face, committee.voters.pixels).mean(1)
    accuracy = leave_one_out_accuracy(committee, neighbours=neighbours)
    return FaceModel(
        mean_face, usual, jnp.mean(accuracy[None, :] <= accuracy[:, None], 1, usual.dtype)
    )


@jax.jit
def adaptive_weights(
    model: FaceModel, maps: Maps, pixels: Modules
) -> Float[Array, "modules images"]:
    """Returns importance / (1 + (flow / usual flow)^2) for each probe."""
    flow = _module_flow(maps, model.mean_face, jnp.asarray(pixels))
    return model.importance[:, None] / (1 + divide(flow, model.usual_flow[:, None]) ** 2)
