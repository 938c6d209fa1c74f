"""A face kernel as a dot product, so that no image need be compared with landmarks.

At the usual bandwidths gamma d2 is near 1/8, where exp(-gamma d2) is 1 - gamma d2 to within 1%.
Once centred, the face kernel is then a dot product of the maps, in which each cell weighs the sum
of weight x gamma over the windows that cover it.
"""

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from fkjax.kernels.face_kernel import Terms
from fkjax.kernels.regions import window_masks
from fkjax.numerics import sqrt
from fkjax.recognition.features import Maps
from fkjax.recognition.parts import Group


def blocks(maps: Maps, groups: Sequence[Group]) -> tuple[tuple[int, ...], ...]:
    """Returns the places of the maps in use, in the sets that share a metric.

    Maps of the image share one. A vector, such as a network's, has its own: whitened together, its
    few good dimensions would be lost among their thousands.
    """
    used = sorted({group.map for group in groups})
    vectors = [(place,) for place in used if maps[place].shape[1:3] == (1, 1)]
    spatial = tuple(place for place in used if (place,) not in vectors)
    return (*[spatial] * bool(spatial), *vectors)


def slots(groups: Sequence[Group], places: Sequence[int]) -> list[int]:
    """Returns where the terms on some maps stand among all the terms."""
    return [at for own in groups if own.map in places for at in range(own.start, own.stop)]


@functools.partial(jax.jit, static_argnames=("groups", "place", "size"))
def masks(
    corners: Array, groups: tuple[Group, ...], place: int, size: tuple[int, ...]
) -> Float[Array, "windows height width"]:
    """Returns the cells of each of the `slots` of one map of `size`."""
    own = (group for group in groups if group.map == place)
    return jnp.concatenate(
        [window_masks(corners[g.slots], window=g.window or size, size=size) for g in own]
    )


@functools.partial(jax.jit, static_argnames=("groups", "place", "size"))
def cell_weights(
    terms: Terms, groups: tuple[Group, ...], place: int, size: tuple[int, ...]
) -> Float[Array, "windows height width"]:
    """Returns what each of one map's windows adds to the weight of each cell."""
    weights = (jnp.asarray(terms.weights) * terms.gammas)[jnp.array(slots(groups, [place]))]
    return weights[:, None, None] * masks(terms.corners, groups, place, size).astype(weights.dtype)


@functools.partial(jax.jit, static_argnames="groups")
def vectors(
    maps: Maps, terms: Terms, *, groups: tuple[Group, ...]
) -> tuple[Float[Array, "images _dims"], ...]:
    """Returns the weighted cells of each of the `blocks`, given one batch's `terms`."""

    def weighted(place: int) -> Array:
        weights = cell_weights(terms, groups, place, maps[place].shape[1:3]).sum(0)
        gains = sqrt(jnp.maximum(weights, 0))  # A step down a gradient may pass zero.
        return (gains[None, :, :, None] * maps[place]).reshape(len(maps[place]), -1)

    return tuple(jnp.concatenate([*map(weighted, block)], 1) for block in blocks(maps, groups))
