"""Arithmetic that gives the same answer on a CPU, a GPU and a TPU."""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike

# Float32 products default to TF32 on GPUs and bfloat16 on TPUs, which ruins squared distances.
matmul = functools.partial(jnp.matmul, precision=jax.lax.Precision.HIGHEST)
einsum = functools.partial(jnp.einsum, precision=jax.lax.Precision.HIGHEST)


def as_float(values: ArrayLike) -> Array:
    """Returns `values` as float32, or as float64 if they are and JAX has it enabled."""
    array = jnp.asarray(values)
    return array if array.dtype == jnp.float64 else array.astype(jnp.float32)


def divide(numerator: ArrayLike, denominator: ArrayLike) -> Array:
    """Returns the quotient, and zero (with a finite gradient) where the denominator is zero."""
    empty = jnp.asarray(denominator) == 0
    with jax.numpy_dtype_promotion("standard"):  # Either may be a count.
        return jnp.where(empty, 0, numerator / jnp.where(empty, 1, denominator))


@jax.custom_jvp
def sqrt(values: Array) -> Array:
    """Returns the square root. Its slope at zero is zero, where JAX's is infinite."""
    return jnp.sqrt(values)


sqrt.defjvps(lambda change, root, _: change * divide(0.5, root))


def unit(rows: Array) -> Array:
    """Returns each row at length one. A row of zeros stays so."""
    return divide(rows, norm(rows, axis=-1, keepdims=True))


def norm(values: Array, axis: int | None = None, keepdims: bool = False) -> Array:
    """Returns the Euclidean length, with a gradient of zero at zero."""
    return sqrt(jnp.sum(values * values, axis, keepdims=keepdims))
