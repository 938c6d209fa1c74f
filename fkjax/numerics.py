"""Arithmetic that gives the same answer on a CPU, a GPU and a TPU."""

import functools

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

# Float32 products default to TF32 on GPUs and bfloat16 on TPUs, which ruins squared distances.
matmul = functools.partial(jnp.matmul, precision=jax.lax.Precision.HIGHEST)
einsum = functools.partial(jnp.einsum, precision=jax.lax.Precision.HIGHEST)


def as_float(values: ArrayLike) -> jax.Array:
    """Returns `values` as float32, or as float64 if they are and JAX has it enabled."""
    array = jnp.asarray(values)
    return array if array.dtype == jnp.float64 else array.astype(jnp.float32)


def divide(numerator: ArrayLike, denominator: ArrayLike) -> jax.Array:
    """Returns the quotient, and zero (with a finite gradient) where the denominator is zero."""
    empty = jnp.asarray(denominator) == 0
    return jnp.where(empty, 0, numerator / jnp.where(empty, 1, denominator))
