"""Weights for a sum of kernels (section 6.1.3)."""

import functools

import jax
import jax.numpy as jnp
import optax
from jax.scipy.linalg import cho_factor, cho_solve
from jax.typing import ArrayLike

from fkjax.numerics import as_float, divide, einsum, matmul
from fkjax.selection.criteria import CentredAlignment
from fkjax.subspaces.subspace import membership, without_padding


@functools.partial(jax.jit, static_argnames="classes")
def alignment_weights(kernels: ArrayLike, labels: ArrayLike, *, classes: int) -> jax.Array:
    """Returns the non-negative weights [kernels], summing to one, of the best centred alignment.

    For `kernels` [kernels, images, images] they minimise v'Mv - 2v'a, with M the products of the
    centred kernels and a their products with the target, by Lawson and Hanson's active sets. If no
    kernel aligns, they are equal.
    """
    kernels, labels, criterion = as_float(kernels), jnp.asarray(labels), CentredAlignment()
    summaries = jax.vmap(lambda kernel: criterion.summarise(kernel, labels, classes))(kernels)
    gram = matmul(summaries, summaries.T)
    gains = matmul(summaries, criterion.target(labels, classes))
    count, tiny = len(gains), 32 * jnp.finfo(gram.dtype).eps * jnp.abs(gains).max()

    def step(_: jax.Array, carry: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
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
    kernels: ArrayLike,
    labels: ArrayLike,
    *,
    classes: int,
    shares: ArrayLike = 1.0,
    ridge: ArrayLike = 0.05,
    prior: ArrayLike = 5.0,
    steps: int = 25,
) -> jax.Array:
    """Returns weights [kernels], summing to one, that best recognise each image left out.

    They start where the kernels give `shares` of the variance. Adam then minimises the
    cross-entropy of kernel ridge regression's leave-one-out predictions, which have a closed form,
    plus `prior` / 2 times the squared changes of the log weights. Both may be one number or
    [kernels]. An image with no other of its class, or with a copy among the images, says nothing
    and is not scored. Costs an inverse of [images, images] for each step.
    """
    kernels, labels = as_float(kernels), jnp.asarray(labels)
    kernels, real = jax.vmap(without_padding, (0, None), (0, None))(kernels, labels)
    targets = membership(labels, classes).astype(kernels.dtype)
    identity = jnp.eye(len(labels), dtype=kernels.dtype)
    total, selves = kernels.sum(0), jnp.diagonal(kernels.sum(0))
    gaps = selves[:, None] + selves[None, :] - 2 * total
    copied = jnp.sum((gaps < 1e-3 * gaps.mean()) & real[None, :], 1) > 1
    scored = (matmul(targets, targets.sum(0)) > 1) & ~copied
    spreads = (
        jnp.trace(kernels, axis1=1, axis2=2) / real.sum() - kernels.sum((1, 2)) / real.sum() ** 2
    )
    scales = divide(1, jnp.maximum(spreads, 1e-3 * kernels.max((1, 2))))

    def mixture(logits: jax.Array) -> jax.Array:
        parts = jax.nn.softmax(logits) * shares
        return parts / parts.sum() * scales

    def loss(parameters: tuple[jax.Array, jax.Array]) -> jax.Array:
        logits, heat = parameters
        kernel = einsum("k,kij->ij", mixture(logits), kernels)
        inverse = _inverse(kernel + ridge * identity)
        held_out = targets - matmul(inverse, targets) / jnp.diagonal(inverse)[:, None]
        errors = optax.softmax_cross_entropy(jnp.exp(heat) * held_out, targets)
        return jnp.sum(errors * scored) + jnp.sum(prior * logits**2) / 2

    # A large epsilon and a falling rate let it settle. Plain Adam would amplify rounding errors.
    # `eps_root` only keeps Adam's own derivative finite where a gradient is zero.
    optimiser = optax.adam(optax.cosine_decay_schedule(0.4, steps), b1=0.5, eps=1.0, eps_root=1e-20)

    def step(_: jax.Array, carry: tuple) -> tuple:
        updates, state = optimiser.update(jax.grad(loss)(carry[0]), carry[1])
        return optax.apply_updates(carry[0], updates), state

    start = jnp.zeros(len(kernels), kernels.dtype), jnp.array(3, kernels.dtype)
    (logits, _), _ = jax.lax.fori_loop(0, steps, step, (start, optimiser.init(start)))
    weights = mixture(logits)
    return divide(weights, weights.sum())


@jax.custom_jvp
def _inverse(matrix: jax.Array) -> jax.Array:
    """Of a positive definite matrix. Its derivative is two products, and not a solver's."""
    return cho_solve(cho_factor(matrix), jnp.eye(len(matrix), dtype=matrix.dtype))


@_inverse.defjvp
def _inverse_slope(points: tuple, changes: tuple) -> tuple[jax.Array, jax.Array]:
    inverse = _inverse(points[0])
    return inverse, -matmul(inverse, matmul(changes[0], inverse))
