"""One piece of code for arrays that JAX is tracing, and for those at hand.

Between the jitted stages lies some indexing and stacking. On arrays at hand it runs in NumPy, since
JAX would compile a program for each such operation and shape.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

AnyArray = jax.Array | np.ndarray


def static(default: Any = dataclasses.MISSING) -> Any:
    """Marks a field of a registered dataclass as part of its structure, and not an array."""
    return dataclasses.field(default=default, metadata={"static": True})


def traced(*values: Any) -> bool:
    """Whether some pytrees hold an array that `jit`, `vmap` or `grad` is tracing."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(values))


def staging() -> bool:
    """Whether the caller is under `jit`, where even a function of constants gives a tracer."""
    return traced(jax.device_put(False))


def namespace(*values: Any) -> Any:
    """Returns `jax.numpy` if any of the values is traced, and else `numpy`."""
    return jnp if traced(*values) else np


def on_host(values: Any) -> Any:
    """Returns a pytree with its JAX arrays as NumPy's, but for those that are traced."""
    return jax.tree.map(
        lambda leaf: np.asarray(leaf) if isinstance(leaf, jax.Array) and not traced(leaf) else leaf,
        values,
    )


def on_device(values: Any) -> Any:
    """Returns a pytree with JAX arrays for leaves, so that no call has to copy them again."""
    with jax.ensure_compile_time_eval():
        return jax.tree.map(lambda leaf: leaf if traced(leaf) else jax.device_put(leaf), values)


def take(arrays: Any, index: Any) -> Any:
    """Indexes each array of a pytree."""
    index = on_host(index)
    return jax.tree.map(lambda array: namespace(array, index).asarray(array)[index], arrays)


def stack(trees: Any, axis: int = 0) -> Any:
    """Stacks the arrays of some like pytrees."""
    return jax.tree.map(lambda *arrays: namespace(arrays).stack(arrays, axis), *trees)


def concatenate(trees: Any, axis: int = 0) -> Any:
    """Joins the arrays of some like pytrees."""
    return jax.tree.map(lambda *arrays: namespace(arrays).concatenate(arrays, axis), *trees)


def class_means(rows: AnyArray, labels: np.ndarray) -> AnyArray:
    """Averages `rows` [N, D] by label. Every label from 0 to the largest has a row."""
    sizes, order = np.bincount(labels), np.argsort(labels, kind="stable")
    sums: AnyArray
    if traced(rows):
        sums = jax.ops.segment_sum(rows[order], labels[order], len(sizes), indices_are_sorted=True)
    else:
        sums = np.stack([own.sum(0) for own in np.split(take(rows, order), np.cumsum(sizes)[:-1])])
    return sums / sizes[:, None].astype(sums.dtype)


def scan(step: Callable[[Any, Any], tuple[Any, Any]], carry: Any, items: Any) -> tuple[Any, Any]:
    """Is `jax.lax.scan`, but on arrays at hand a Python loop, whose steps can use every core."""
    if traced(carry, items) or staging():
        return jax.lax.scan(step, carry, items)
    results = []
    for index in range(len(jax.tree.leaves(items)[0])):
        carry, result = step(carry, take(items, index))
        results.append(result)
    return carry, stack(results)


def each(function: Callable[[Any], Any], items: Any) -> Any:
    """Is `jax.lax.map`, by way of `scan`."""
    return scan(lambda _, item: (None, function(item)), None, items)[1]


def check_positive(settings: Any, *names: str) -> None:
    """Refuses any of these fields of a new recipe that is no positive number, unless it is traced.

    An array's element becomes a plain number, so that the recipe can be hashed.
    """
    for name in names:
        if not traced(value := getattr(settings, name)):
            if not 0 < value < math.inf:
                raise ValueError(f"{name} must be a positive number, got {value}")
            object.__setattr__(settings, name, np.asarray(value).item())
