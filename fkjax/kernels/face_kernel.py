"""Face kernels: weighted sums of Gaussian kernels on windows (eq. 4.4 to 4.7).

A window's kernel is exp(-gamma d2), with d2 the squared distance inside it. In the thesis's terms,
gamma is the resolution correction over 2 sigma^2.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int, Real

from fkjax.kernels.functions import gaussian_kernel, linear_kernel
from fkjax.kernels.regions import Size, as_maps, extract, window_sums
from fkjax.numerics import divide
from fkjax.shapes import Scalar


class Terms(NamedTuple):
    """Windows of one size on one map."""

    corners: Int[ArrayLike, "windows 2"]
    gammas: Real[ArrayLike, "windows"]
    weights: Real[ArrayLike, "windows"]


def resolution_correction(window: Size, reference: Size) -> float:
    """Returns the ratio of areas that puts a window's distances on the reference's scale."""
    return reference[0] * reference[1] / (window[0] * window[1])


@functools.partial(jax.jit, static_argnames=("window", "stride"))
def mean_distances(
    maps: Real[ArrayLike, "images height width *channels"], *, window: Size, stride: int = 1
) -> Float[Array, "rows columns"]:
    """Returns each window's mean squared distance between two different images.

    That is twice the sum of its variances, so no pair is visited.
    """
    maps = as_maps(maps)
    maps = maps - maps[:1]  # Identical images then give exactly zero.
    squares = ((maps - maps.mean(0, keepdims=True)) ** 2).sum((0, 3))
    return window_sums(divide(2 * squares, len(maps) - 1), window=window, stride=stride)


@functools.partial(jax.jit, static_argnames=("window", "linear"))
def window_kernel(
    x: Real[ArrayLike, "images *cells"],
    y: Real[ArrayLike, "others *cells"],
    corner: Int[ArrayLike, "2"],
    gamma: Scalar,
    *,
    window: Size,
    linear: bool = False,
) -> Float[Array, "images others"]:
    """Returns one window's kernel between two sets of maps.

    With `linear` it is gamma x . y, for the classical subspaces.
    """
    x, y = extract(x, corner, window=window), extract(y, corner, window=window)
    if linear:
        return linear_kernel(x, y) * gamma
    return gaussian_kernel(x, y, sigma=0.5**0.5, correction=gamma)


@functools.partial(jax.jit, static_argnames=("window", "linear"))
def face_kernel(
    x: Real[ArrayLike, "images *cells"],
    y: Real[ArrayLike, "others *cells"],
    terms: Terms,
    *,
    window: Size,
    linear: bool = False,
) -> Float[Array, "images others"]:
    """Returns the weighted sum of the terms' kernels, at one matrix product each.

    Face kernels on several maps or window sizes are added.
    """
    x, y = as_maps(x), as_maps(y)

    def add(total: Array, term: Terms) -> tuple[Array, None]:
        kernel = window_kernel(x, y, term.corners, term.gammas, window=window, linear=linear)
        return total + kernel * term.weights, None

    dtype = jnp.result_type(x, y)
    terms = Terms(jnp.asarray(terms.corners), *(jnp.asarray(field, dtype) for field in terms[1:]))
    return jax.lax.scan(add, jnp.zeros((len(x), len(y)), dtype), terms)[0]
