"""Smoothing and subsampling, as products with small banded matrices."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Real

from fkjax.numerics import as_float, einsum
from fkjax.shapes import Maps, Scalar

_BINOMIAL = np.array([1, 4, 6, 4, 1]) / 16
_DIFFERENCES = [1.0], [-0.5, 0, 0.5], [1.0, -2, 1]


def _separable(images: Array, down: np.ndarray, across: np.ndarray) -> Array:
    down, across = down.astype(images.dtype), across.astype(images.dtype)
    return einsum("rh,...hc->...rc", down, einsum("...hw,cw->...hc", images, across))


def _checked(images: ArrayLike, sigma: float, step: int) -> Array:
    if not sigma > 0 or step < 1:
        raise ValueError(f"sigma must be positive and step at least 1, got {sigma} and {step}.")
    return as_float(images)


def _halving(length: int) -> np.ndarray:
    reflected = np.pad(np.eye(length), ((2, 2), (0, 0)), mode="reflect")
    return np.stack([_BINOMIAL @ reflected[start : start + 5] for start in range(0, length, 2)])


def _cell_means(length: int, cells: int, sigma: float) -> np.ndarray:
    centres = (np.arange(cells) + 0.5) * length / cells - 0.5
    squares = ((np.arange(length)[None, :] - centres[:, None]) / sigma) ** 2
    nearest = squares.min(1, keepdims=True)  # These pixels count however narrow the Gaussian is.
    weights = np.where(squares <= np.maximum(nearest, 16), np.exp((nearest - squares) / 2), 0)
    return weights / weights.sum(1, keepdims=True)


def _derivative(length: int, sigma: float, order: int) -> np.ndarray:
    reach = int(4 * sigma + 1)
    taps = np.exp(-((np.arange(-reach, reach + 1) / sigma) ** 2) / 2)
    taps = np.convolve(taps / taps.sum(), _DIFFERENCES[order])
    repeated = np.pad(np.eye(length), ((len(taps) // 2,) * 2, (0, 0)), mode="edge")
    return np.stack([taps @ repeated[start : start + len(taps)] for start in range(length)])


@functools.partial(jax.jit, static_argnames="levels")
def gaussian_pyramid(
    images: Real[ArrayLike, "*images height width"], *, levels: int = 3
) -> tuple[Float[Array, "*images _ _"], ...]:
    """Returns `images` at `levels` resolutions, the coarsest first.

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
def pool(
    images: Real[ArrayLike, "*images height width"], *, sigma: float, step: int = 1
) -> Float[Array, "*images rows columns"]:
    """Returns Gaussian means of `images`, one for each step x step cell.

    The weights are centred on the cell, end at four `sigma` pixels, and sum to one at the edges.
    Where `step` does not divide a side, its cells are a little smaller.
    """
    images = _checked(images, sigma, step)
    return _separable(images, *(_cell_means(n, -(-n // step), sigma) for n in images.shape[-2:]))


def _reflecting_blur(length: int, sigma: Array) -> Float[Array, "length length"]:
    """Damps each cosine, so `sigma` may be traced."""
    turns = np.pi * np.arange(length) / length
    cosines = np.cos(np.outer(turns, np.arange(length) + 0.5))
    cosines = (cosines / np.linalg.norm(cosines, axis=1, keepdims=True)).astype(sigma.dtype)
    gains = jnp.exp(-((turns.astype(sigma.dtype) * sigma) ** 2) / 2)
    return einsum("kv,k,kw->vw", cosines, gains, cosines)


@jax.jit
def smear(maps: Maps, sigma: Scalar) -> Float[Array, "images height width channels"]:
    """Blurs `maps` by `sigma` cells across and a quarter of that down, as a turning head would.

    The edges reflect, and zero is no change.
    """
    maps = as_float(maps)
    sigma = jnp.asarray(sigma, maps.dtype)
    down, across = (
        _reflecting_blur(maps.shape[1], sigma / 4),
        _reflecting_blur(maps.shape[2], sigma),
    )
    return einsum("uh,nhvc->nuvc", down, einsum("vw,nhwc->nhvc", across, maps))


@functools.partial(jax.jit, static_argnames=("sigma", "orders", "step"))
def smooth(
    images: Real[ArrayLike, "*images height width"],
    *,
    sigma: float,
    orders: tuple[int, int] = (0, 0),
    step: int = 1,
) -> Float[Array, "*images rows columns"]:
    """Blurs `images`, repeating the edges, and keeps every `step`th pixel.

    `orders` takes central differences, of order 0, 1 or 2, down and across.
    """
    images = _checked(images, sigma, step)
    sides = zip(images.shape[-2:], orders, strict=True)
    return _separable(images, *(_derivative(n, sigma, order)[::step] for n, order in sides))
