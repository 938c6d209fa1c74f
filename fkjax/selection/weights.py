"""Weights for a sum of kernels (section 6.1.3)."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.scipy.linalg import cho_factor, cho_solve
from jaxtyping import Array, ArrayLike, Float, Real

from fkjax.numerics import as_float, divide, einsum, matmul, sqrt
from fkjax.selection.criteria import CentredAlignment
from fkjax.shapes import Kernel, Labels, Scalar
from fkjax.subspaces.subspace import centre_rows, mean_row, membership, without_padding


@functools.partial(jax.jit, static_argnames="classes")
def alignment_weights(
    kernels: Real[ArrayLike, "kernels images images"], labels: Labels, *, classes: int
) -> Float[Array, "kernels"]:
    """Returns the non-negative weights, summing to one, of the best centred alignment.

    They minimise v'Mv - 2v'a, with M the products of the centred kernels and a their products with
    the target, by Lawson and Hanson's active sets. If no kernel aligns, they are equal.
    """
    kernels, labels, criterion = as_float(kernels), jnp.asarray(labels), CentredAlignment()
    summaries = jax.vmap(lambda kernel: criterion.summarise(kernel, labels, classes))(kernels)
    gram = matmul(summaries, summaries.T)
    gains = matmul(summaries, criterion.target(labels, classes).astype(gram.dtype))
    count, tiny = len(gains), 32 * jnp.finfo(gram.dtype).eps * jnp.abs(gains).max()

    def step(_: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        weights, free = carry
        system = jnp.where(free[:, None] & free[None, :], gram, jnp.eye(count, dtype=gram.dtype))
        optimum = jnp.linalg.solve(system, jnp.where(free, gains, 0))
        # Go towards the optimum until a weight reaches zero, and fix that one there.
        reach = jnp.where(free & (optimum <= 0), divide(weights, weights - optimum), jnp.inf)
        blocked = jnp.isfinite(reach.min())
        free &= ~(blocked & (reach == reach.min()))
        weights = jnp.where(free, weights + jnp.minimum(reach.min(), 1) * (optimum - weights), 0)
        # Or, having arrived, free the weight that would gain most.
        slopes = jnp.where(free, -jnp.inf, gains - matmul(gram, weights))
        return weights, free | (~blocked & (slopes > tiny) & (jnp.arange(count) == slopes.argmax()))

    start = jnp.zeros_like(gains), jnp.zeros(count, bool)
    weights, _ = jax.lax.fori_loop(0, 3 * count + 1, step, start)
    return jnp.where(weights.sum() > 0, divide(weights, weights.sum()), 1 / count)


@functools.partial(jax.jit, static_argnames=("classes", "steps"))
def held_out_weights(
    kernels: Real[ArrayLike, "kernels images images"],
    labels: Labels,
    *,
    classes: int,
    shares: Real[ArrayLike, "kernels"] | Scalar = 1.0,
    ridge: Scalar = 0.05,
    prior: Real[ArrayLike, "kernels"] | Scalar = 5.0,
    steps: int = 25,
) -> Float[Array, "kernels"]:
    """Returns weights, summing to one, that best recognise each image left out.

    They start where the kernels give `shares` of the variance. Adam then minimises the
    cross-entropy of kernel ridge regression's leave-one-out predictions, which have a closed form,
    plus `prior` / 2 times the squared changes of the log weights. A larger `prior` overfits few
    images less, and is slower to drop a useless kernel. `ridge` is the regression's, on kernels of
    unit variance. An image with no other of its class, or with a copy among the images, says
    nothing and is not scored. Costs an inverse of [images, images] for each step.
    """
    kernels, labels = as_float(kernels), jnp.asarray(labels)
    kernels, real = jax.vmap(without_padding, (0, None), (0, None))(kernels, labels)
    shares, ridge, prior = (jnp.asarray(x, kernels.dtype) for x in (shares, ridge, prior))
    targets = membership(labels, classes).astype(kernels.dtype)
    total, selves = kernels.sum(0), jnp.diagonal(kernels.sum(0))
    gaps = selves[:, None] + selves[None, :] - 2 * total
    # A looser limit would catch edited copies too, but also real photos taken moments apart.
    copied = jnp.sum((gaps < 1e-3 * gaps.mean()) & real[None, :], 1) > 1
    scored = (matmul(targets, targets.sum(0)) > 1) & ~copied
    count = real.sum(dtype=kernels.dtype)
    spreads = jnp.trace(kernels, axis1=1, axis2=2) / count - kernels.sum((1, 2)) / count**2
    # The floor keeps a nearly constant kernel's rounding errors from being scaled up to a signal.
    scales = divide(1, jnp.maximum(spreads, 1e-3 * kernels.max((1, 2))))

    def mixture(logits: Array) -> Array:
        parts = jax.nn.softmax(logits) * shares
        return parts / parts.sum() * scales

    def loss(parameters: tuple[Array, Array]) -> Array:
        logits, heat = parameters
        held_out = _held_out(einsum("k,kij->ij", mixture(logits), kernels), targets, ridge)
        errors = _cross_entropy(jnp.exp(heat) * held_out, targets)
        return jnp.sum(errors, where=scored) + jnp.sum(prior * logits**2) / 2

    # Predictions lie near 0..1, so the softmax needs a gain to be confident. It starts at e^3.
    start = jnp.zeros(len(kernels), kernels.dtype), jnp.array(3, kernels.dtype)
    weights = mixture(_minimised(loss, start, steps)[0])
    return divide(weights, weights.sum())


def _cross_entropy(logits: Array, targets: Array) -> Array:
    return -jnp.sum(jax.nn.log_softmax(logits) * targets, -1)


def _minimised(loss: Callable[[Any], Array], start: Any, steps: int) -> Any:
    import optax  # Only fitting needs it, and it is slow to import.

    # A large epsilon and a falling rate let it settle. Plain Adam would amplify rounding errors.
    # The rate bounds how far a log weight gets in `steps`; little momentum keeps it from ringing.
    # `eps_root` only keeps Adam's own derivative finite where a gradient is zero.
    optimiser = optax.adam(optax.cosine_decay_schedule(0.4, steps), b1=0.5, eps=1.0, eps_root=1e-20)

    def step(_: Array, carry: tuple) -> tuple:
        slopes = jax.grad(loss)(carry[0])
        with jax.numpy_dtype_promotion("standard"):  # optax mixes its step count with floats.
            updates, state = optimiser.update(slopes, carry[1])
        return optax.apply_updates(carry[0], updates), state

    return jax.lax.fori_loop(0, steps, step, (start, optimiser.init(start)))[0]


def _whitened_cosines(kernel: Array, members: Array, ridge: Array) -> Array:
    """Returns [images, classes]: cosines to the `members`' class means, after whitening by them."""
    known, means = members.sum(1), divide(members, members.sum(0, keepdims=True))
    identity = jnp.eye(len(kernel), dtype=kernel.dtype)
    kernel -= mean_row(kernel, known > 0)[None, :]
    kernel -= mean_row(kernel.T, known > 0)[:, None]
    kernel = divide(kernel, jnp.diagonal(kernel).mean())
    spread = identity * known[None, :] - matmul(members, means.T)
    along = matmul(spread, kernel)
    kernel -= matmul(along.T, matmul(_inverse(matmul(along, spread.T) + ridge * identity), along))
    products = matmul(kernel, means)
    squares = jnp.outer(jnp.diagonal(kernel), (products * means).sum(0))
    return divide(products, sqrt(jnp.maximum(squares, 0)))


@functools.partial(jax.jit, static_argnames="classes")
def cosine_weights(
    kernels: Real[ArrayLike, "kernels images images"],
    labels: Labels,
    turns: Labels,
    *,
    classes: int,
    shares: Real[ArrayLike, "kernels"],
    ridges: Real[ArrayLike, "kernels"],
) -> Float[Array, "kernels"]:
    """Returns weights, summing to one, for a sum of cosines under each linear kernel's own metric.

    The images of each of the `turns` 0, 1 and 2 are left out, while the rest give the class means
    and a whitening, with one of `ridges` times the variance. The weights minimise the cross-entropy
    of those left out, and stay near `shares` where these say little.
    """
    kernels, labels, turns = as_float(kernels), jnp.asarray(labels), jnp.asarray(turns)
    shares, ridges = (jnp.asarray(x, kernels.dtype) for x in (shares, ridges))
    targets = membership(labels, classes).astype(kernels.dtype)

    def left_out(turn: Array) -> Array:
        members = jnp.where((turns != turn)[:, None], targets, 0)
        cosines = jax.lax.map(
            lambda own: _whitened_cosines(own[0], members, own[1]), (kernels, ridges)
        )
        return jnp.where((turns == turn)[None, :, None], cosines, 0)

    cosines = jax.lax.map(left_out, jnp.arange(3, dtype=turns.dtype)).sum(0)
    scored = matmul(targets, targets.sum(0)) > 1

    def mixture(logits: Array) -> Array:
        return jax.nn.softmax(logits + jnp.log(shares))

    def loss(parameters: tuple[Array, Array]) -> Array:
        logits, heat = parameters
        scores = jnp.exp(heat) * einsum("k,kic->ic", mixture(logits), cosines)
        return jnp.sum(_cross_entropy(scores, targets), where=scored) + 4 * jnp.sum(logits**2)

    start = jnp.zeros(len(kernels), kernels.dtype), jnp.array(3, kernels.dtype)
    return mixture(_minimised(loss, start, 50)[0])


@functools.partial(jax.jit, static_argnames="classes")
def held_out_loss(
    kernel: Kernel, labels: Labels, *, classes: int, ridge: Scalar = 0.2
) -> Float[Array, ""]:
    """Returns the cross-entropy of kernel ridge regression's leave-one-out predictions.

    The kernel is centred and scaled to unit variance, and the predictions take the best of a few
    temperatures, so kernels of any sharpness can be compared. Lone images are not scored.
    """
    kernel, real = without_padding(as_float(kernel), jnp.asarray(labels))
    kernel = centre_rows(centre_rows(kernel, real).T, real).T
    kernel = divide(kernel * real.sum(dtype=kernel.dtype), jnp.trace(kernel))
    targets = membership(jnp.asarray(labels), classes).astype(kernel.dtype)
    intercept = (real[:, None] & real[None, :]).astype(kernel.dtype)
    held_out = _held_out(kernel + intercept, targets, ridge)
    held_out = divide(held_out, sqrt(held_out.var(where=real[:, None])))
    logits = jnp.geomspace(0.5, 4, 7, dtype=kernel.dtype)[:, None, None] * held_out[None]
    errors = _cross_entropy(logits, targets[None])
    return jnp.sum(errors, 1, where=matmul(targets, targets.sum(0))[None, :] > 1).min()


@jax.jit
def covering_weights(
    masks: Real[ArrayLike, "windows height width"], target: Real[ArrayLike, "height width"]
) -> Float[Array, "windows"]:
    """Returns non-negative weights for `masks` whose sum is nearest to a positive `target`.

    Near is in Kullback and Leibler's sense, by Richardson and Lucy's iteration. Windows that
    overlap share their weight, so a near copy of a window adds nothing.
    """
    masks, target = as_float(masks), as_float(target)
    areas = masks.sum((1, 2))

    def step(_: Array, weights: Array) -> Array:
        misfit = divide(target, einsum("k,khw->hw", weights, masks))
        return weights * divide(einsum("khw,hw->k", masks, misfit), areas)

    return jax.lax.fori_loop(0, 40, step, jnp.ones_like(areas))


def _held_out(kernel: Array, targets: Array, ridge: Scalar) -> Array:
    """Returns each row's prediction by ridge regression on all the others."""
    inverse = _inverse(kernel + ridge * jnp.eye(len(kernel), dtype=kernel.dtype))
    return targets - matmul(inverse, targets) / jnp.diagonal(inverse)[:, None]


@jax.custom_jvp
def _inverse(matrix: Array) -> Array:
    """Of a positive definite matrix. Its derivative is two products, and not a solver's."""
    return cho_solve(cho_factor(matrix), jnp.eye(len(matrix), dtype=matrix.dtype))


@_inverse.defjvp
def _inverse_slope(points: tuple, changes: tuple) -> tuple[Array, Array]:
    inverse = _inverse(points[0])
    return inverse, -matmul(inverse, matmul(changes[0], inverse))
