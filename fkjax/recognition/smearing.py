"""Chooses how far to blur the maps sideways. A blur forgives turned heads, but costs detail."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from fkjax.images.pyramid import smear
from fkjax.numerics import divide, matmul
from fkjax.parallel import one_at_a_time
from fkjax.selection.weights import held_out_loss
from fkjax.tracing import AnyArray, traced

_COST = 1.5  # Nats that each cell of blur must gain, so that few images do not choose by chance.


@functools.partial(jax.jit, static_argnames="classes")
def _best_smear(maps: Sequence[Array], labels: Array, sigmas: Array, classes: int) -> Array:
    def loss(sigma: Array) -> Array:
        kernel = jnp.zeros((len(labels), len(labels)), maps[0].dtype)
        for rows in (smear(own - own[:1], sigma).reshape(len(own), -1) for own in maps):
            kernel += divide(matmul(rows, rows.T), rows.var(0).sum())
        return held_out_loss(kernel, labels, classes=classes)

    return sigmas[(jax.lax.map(loss, sigmas) + _COST * sigmas).argmin()]


def choose(
    maps: Sequence[AnyArray], labels: np.ndarray, sigmas: Sequence[float]
) -> Float[AnyArray, ""] | None:
    """Returns the one of `sigmas` under which images that are left out are best recognised.

    It is None if there is none to choose from, or no map is more than one cell wide.
    """
    wide = tuple(own for own in maps if own.shape[2] > 1)
    if not sigmas or not wide:
        return None
    wide, classes = jax.lax.stop_gradient(wide) if traced(wide) else wide, int(labels.max()) + 1
    return one_at_a_time(_best_smear)(wide, labels, np.array(sigmas, np.float32), classes=classes)


@jax.jit
def smeared(maps: Any, sigma: Array) -> Any:
    """Blurs a pytree of maps, each with any leading axes."""
    return jax.tree.map(lambda a: smear(a.reshape(-1, *a.shape[-3:]), sigma).reshape(a.shape), maps)
