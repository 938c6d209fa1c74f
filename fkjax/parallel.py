"""Ways to share work among devices and cores. None changes a result."""

import contextlib
import importlib
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, PartitionSpec
from threadpoolctl import threadpool_limits

from fkjax.numerics import einsum

T = TypeVar("T")
R = TypeVar("R")


def on_cpu() -> bool:
    """Whether tiles should fit a processor's cache, not fill an accelerator."""
    return jax.default_backend() == "cpu"


def one_at_a_time(function: Callable[..., Any]) -> Callable[..., Any]:
    """On the CPU, makes `vmap` loop over `function`. Accelerators still batch it."""
    return jax.custom_batching.sequential_vmap(function) if on_cpu() else function


def class_sums(rows: jax.Array, labels: jax.Array, classes: int) -> jax.Array:
    """Adds up `rows` [N, ...] by label, ignoring -1: [classes, ...].

    An accelerator would scatter in a different order on every run, so it takes a product.
    """
    if on_cpu():
        return jax.ops.segment_sum(rows, labels, classes)
    return einsum("nc,n...->c...", jax.nn.one_hot(labels, classes, dtype=rows.dtype), rows)


def map_devices(function: Callable[..., Any], items: Any, *shared: Any) -> Any:
    """Returns `function(item, *shared)` for each item, stacked, like `jax.lax.map`.

    The leading axis of the pytree `items` is sharded over this process's devices, whether or not
    it divides evenly. Each item runs the same program as it would on one device.
    """

    def each(items: Any, shared: Any) -> Any:
        return jax.lax.map(lambda item: function(item, *shared), items)

    devices, count = jax.local_devices(), len(jax.tree.leaves(items)[0])
    if len(devices) == 1:
        return each(items, shared)
    rows = np.minimum(np.arange(count + -count % len(devices)), count - 1)
    split = PartitionSpec("items")
    results = jax.shard_map(
        each,
        mesh=Mesh(np.array(devices), ("items",)),
        in_specs=(split, PartitionSpec()),
        out_specs=split,
        check_vma=False,
    )(jax.tree.map(lambda leaf: jnp.asarray(leaf)[rows], items), shared)
    return jax.tree.map(lambda leaf: leaf[:count], results)


def one_blas_thread() -> contextlib.AbstractContextManager:
    """For many small factorisations: LAPACK's own threads would spin, and slow them manyfold."""
    importlib.import_module("scipy.linalg")  # JAX's LAPACK, which must be loaded to be limited.
    return threadpool_limits(1, "blas")


def map_threads(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Calls `function` on each item from several threads. XLA runs a small program on one core."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with ThreadPoolExecutor(min(cores or 1, 16)) as pool:
        return list(pool.map(function, items))


def map_chunks(function: Callable[..., Any], rows: Any, size: int) -> Any:
    """Applies a jitted row-wise `function` to a host array, `size` rows at a time.

    A tuple of `rows` gives several arguments, and a tuple may come back. The last chunk is padded,
    so a new number of rows compiles nothing.
    """
    arrays = rows if isinstance(rows, tuple) else (rows,)

    def run(start: int) -> Any:
        chunks = [array[start : start + size] for array in arrays]
        count = len(chunks[0])
        if count < size:
            chunks = [np.pad(c, [(0, size - count)] + [(0, 0)] * (c.ndim - 1)) for c in chunks]
        return jax.tree.map(lambda leaf: np.asarray(leaf)[:count], function(*chunks))

    first = run(0)  # Alone, so that it compiles once.
    rest = map_threads(run, range(size, len(arrays[0]), size))
    return jax.tree.map(lambda *leaves: np.concatenate(leaves), first, *rest)


def map_images(function: Callable[..., Any], *arrays: np.ndarray) -> Any:
    """Returns `map_chunks` with as many images at a time as suit the backend."""
    return map_chunks(function, arrays, 16 if on_cpu() else 256)
