"""Registration without landmarks: a few learned steps towards a set's own mean image.

A step is an affine map from an image's gradient map to a change of its pose, as `jitter.move` takes
it. It is a Gauss-Newton step in a metric that discounts the ways in which the set's images differ
anyway, so that it answers to pose and not to identity or light.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import cho_factor, cho_solve
from jaxtyping import Array, ArrayLike, Float, Real

from fkjax.images.descriptors import gradient_orientations
from fkjax.images.jitter import move
from fkjax.numerics import as_float, divide, matmul, norm, sqrt
from fkjax.shapes import Labels, Maps, Scalar

# The largest correction, as a share of the width. More rescues worse crops, but lets an image that
# matches nothing slide out of its frame.
_REACH = 1 / 6
# The metric inverts a covariance: white noise, plus the set's own times _SPREAD, plus the
# nuisances' times _NUISANCE. Larger weights ignore more of each. The set varies in pose too, so a
# large _SPREAD would discount the very thing that a step must see.
_SPREAD, _NUISANCE = 1 / 60, 0.1
# Pixels each way over which slopes are measured. A longer nudge holds further, but is less exact.
_NUDGE = 2
# Of the curvature along the shifts. More damping takes more steps, and overshoots less.
_DAMPING = 0.05


def _flat(maps: Array) -> Array:
    """The border is mostly background, and counts less. The fourth root spares all but the rim."""
    down, across = (1 - ((2 * np.arange(n) + 1) / n - 1) ** 2 for n in maps.shape[1:3])
    taper = np.outer(down, across).astype(maps.dtype)[None, :, :, None] ** 0.25
    return (maps * taper).reshape(len(maps), -1)


def _solve(gram: Array, right: Array) -> Array:
    """Returns (gram + I)^-1 right."""
    return cho_solve(cho_factor(gram + jnp.eye(len(gram), dtype=gram.dtype)), right)


@jax.jit
def pose_maps(images: Maps) -> Float[Array, "images rows columns 8"]:
    """Returns the gradient maps of `images` that steps read."""
    return gradient_orientations(as_float(images).mean(3))


@functools.partial(jax.jit, static_argnames="freedom")
def learn_step(
    maps: Maps,
    nuisances: Real[ArrayLike, "others height width channels"],
    size: Real[ArrayLike, "2"] | tuple,
    *,
    freedom: int = 4,
) -> Float[Array, "height*width*channels+1 freedom"]:
    """Returns a step towards the mean of `maps`, the `pose_maps` of images of `size`.

    `nuisances` are changes of such maps that should move nothing. The mean map is not moved, so
    the set does not drift. A `freedom` of 8 follows stretch, shear, yaw and pitch too. Costs
    O(images^2 features + images^3).
    """
    maps, nuisances = as_float(maps), _flat(as_float(nuisances))
    mean = maps.mean(0, keepdims=True)
    means, nudges = jnp.repeat(mean, freedom, 0), _NUDGE * jnp.eye(freedom, dtype=maps.dtype)
    slopes = _flat(move(means, nudges, size=size) - move(means, -nudges, size=size)) / (2 * _NUDGE)
    spread = _flat(maps - mean)
    noise = jnp.concatenate(
        [spread * (_SPREAD / len(maps)) ** 0.5, nuisances * (_NUISANCE / len(nuisances)) ** 0.5]
    )
    # The floor keeps the system factorisable when the images are all but identical.
    noise = noise / jnp.sqrt(jnp.mean(spread**2) + 1e-4)
    white = slopes - matmul(_solve(matmul(noise, noise.T), matmul(noise, slopes.T)).T, noise)
    hessian = matmul(white, slopes.T)
    damping = _DAMPING * jnp.diagonal(hessian)[:2].mean() + 1e-6
    matrix = _solve(hessian / damping, white / damping).T
    return jnp.concatenate([-matrix, matmul(_flat(mean), matrix)])


@jax.jit
def advance(
    poses: Float[ArrayLike, "images _"],
    maps: Maps,
    step: Float[ArrayLike, "features freedom"],
    width: Scalar,
) -> Float[Array, "images freedom"]:
    """Returns `poses` after one step, given the `pose_maps` of the images as they moved them."""
    poses, step = as_float(poses), as_float(step)
    poses = jnp.pad(poses, ((0, 0), (0, step.shape[1] - poses.shape[1])))
    change = matmul(_flat(as_float(maps)), step[:-1]) + step[-1:]
    return jnp.clip(poses + change, -_REACH * width, _REACH * width)


@jax.jit
def locate(
    images: Maps,
    steps: Real[ArrayLike, "steps features freedom"],
    poses: Real[ArrayLike, "images _"] | None = None,
) -> Float[Array, "images freedom"]:
    """Returns the poses of `images` after `steps`.

    `poses` goes on from an earlier result. Each step resamples the original pixels.
    """
    images, steps = as_float(images), as_float(steps)
    start = jnp.zeros((len(images), 4), images.dtype) if poses is None else as_float(poses)

    def once(poses: Array, step: Array) -> tuple[Array, None]:
        return advance(poses, pose_maps(move(images, poses)), step, images.shape[2]), None

    start = jnp.pad(start, ((0, 0), (0, steps.shape[2] - start.shape[1])))
    return jax.lax.scan(once, start, steps)[0]


@jax.jit
def register(
    images: Maps,
    steps: Real[ArrayLike, "steps features freedom"],
    poses: Real[ArrayLike, "images _"] | None = None,
) -> tuple[Float[Array, "images height width channels"], Float[Array, "images freedom"]]:
    """Returns `images` moved by the poses that `locate` finds, and those poses."""
    found = locate(images, steps, poses)
    return move(images, found), found


@jax.jit
def separation(maps: Maps, labels: Labels) -> Float[Array, ""]:
    """Returns how far the partial correlations of one person's maps stand out, in deviations."""
    vectors, labels = _flat(as_float(maps)), jnp.asarray(labels)
    vectors = vectors - vectors.mean(0, keepdims=True)
    vectors = divide(vectors, norm(vectors, axis=1, keepdims=True))
    identity = jnp.eye(len(vectors), dtype=vectors.dtype)
    precision = _solve(matmul(vectors, vectors.T), identity)
    scales = jnp.diagonal(precision) ** -0.5
    partial = -precision * scales[:, None] * scales[None, :] * (1 - identity)
    same = jnp.where(labels[:, None] == labels[None, :], 1 - identity, 0)
    return divide(jnp.sum(same * (partial - partial.mean())), same.sum() * sqrt(partial.var()))
