"""Smoothing and subsampling, as products with small banded matrices."""

import functools

import jax
import numpy as np
from jax.typing import ArrayLike

from fkjax.numerics import as_float, einsum

_BINOMIAL = np.array([1, 4, 6, 4, 1]) / 16


def _separable(images: jax.Array, down: np.ndarray, across: np.ndarray) -> jax.Array:
    down, across = down.astype(images.dtype), across.astype(images.dtype)
    return einsum("rh,...hc->...rc", down, einsum("...hw,cw->...hc", images, across))


def _halving(length: int) -> np.ndarray:
    reflected = np.pad(np.eye(length), ((2, 2), (0, 0)), mode="reflect")
    return np.stack([_BINOMIAL @ reflected[start : start + 5] for start in range(0, length, 2)])


def _gaussian(length: int, sigma: float, step: int) -> np.ndarray:
    centres = np.arange(-(-length // step)) * step + (step - 1) / 2
    squares = ((np.arange(length)[None, :] - centres[:, None]) / sigma) ** 2
    nearest = squares.min(1, keepdims=True)  # These pixels count however narrow the Gaussian is.
    weights = np.where(squares <= np.maximum(nearest, 16), np.exp((nearest - squares) / 2), 0)
    return weights / weights.sum(1, keepdims=True)


@functools.partial(jax.jit, static_argnames="levels")
def gaussian_pyramid(images: ArrayLike, *, levels: int = 3) -> tuple[jax.Array, ...]:
    """Returns `images` [..., height, width] at `levels` resolutions, the coarsest first.

    Each step filters with [1, 4, 6, 4, 1] / 16, reflecting at the edges, and keeps every other
    pixel (Burt and Adelson). 88x72 gives 22x18, 44x36 and 88x72.
    """
    if levels < 1:
        raise ValueError(f"levels must be at least 1, got {levels}.")
    pyramid = [as_float(images)]
    for _ in range(levels - 1):
        pyramid.insert(0, _separable(pyramid[0], *map(_halving, pyramid[0].shape[-2:])))
    return tuple(pyramid)


@functools.partial(jax.jit, static_argnames=("sigma", "step"))
def pool(images: ArrayLike, *, sigma: float, step: int = 1) -> jax.Array:
    """Returns Gaussian means of `images` [..., height, width], one for each step x step cell.

    The weights are centred on the cell, end at four `sigma` pixels, and sum to one at the edges.
    """
    if not sigma > 0 or step < 1:
        raise ValueError(f"sigma must be positive and step at least 1, got {sigma} and {step}.")
    images = as_float(images)
    return _separable(images, *(_gaussian(n, sigma, step) for n in images.shape[-2:]))
