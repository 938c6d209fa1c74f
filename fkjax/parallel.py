"""Ways to share work among devices and cores. None changes a result."""

import contextlib
import functools
import importlib
import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import chex
import jax
import numpy as np
from jax.sharding import Mesh, PartitionSpec
from threadpoolctl import threadpool_limits

from fkjax import forking
from fkjax.numerics import einsum
from fkjax.tracing import concatenate, staging, take, traced

T = TypeVar("T")
R = TypeVar("R")

_FEW = 16  # So many images, and all that is made of them, fit a core's cache.
_MANY = 256  # So many fill an accelerator.
_WORKER = "fkjax-worker"


def on_cpu() -> bool:
    """Whether tiles should fit a processor's cache, not fill an accelerator."""
    return jax.default_backend() == "cpu"


def one_at_a_time(function: Callable[..., Any]) -> Callable[..., Any]:
    """On the CPU, makes `vmap` loop over `function`, as batched LAPACK has been unsafe there.

    Accelerators still batch it, and so does a derivative, since the loop has no reverse mode.
    """

    def call(*arguments: Any, **options: Any) -> Any:
        leaves, tree = jax.tree.flatten((arguments, options))
        tracers = {place: leaf for place, leaf in enumerate(leaves) if traced(leaf)}

        def plain(tracers: dict) -> Any:
            everything = dict(enumerate(leaves)) | tracers
            arguments, options = jax.tree.unflatten(tree, everything.values())
            return function(*arguments, **options)

        looped = jax.custom_jvp(lambda own: jax.custom_batching.sequential_vmap(plain)(own))
        looped.defjvp(functools.partial(jax.jvp, plain))
        return looped(tracers) if tracers and on_cpu() else plain(tracers)

    return call


def class_sums(rows: jax.Array, labels: jax.Array, classes: int) -> jax.Array:
    """Adds up `rows` [N, ...] by label, ignoring -1: [classes, ...].

    An accelerator would scatter in a different order on every run, so it takes a product.
    """
    if on_cpu():
        return jax.ops.segment_sum(rows, labels, classes)
    return einsum("nc,n...->c...", jax.nn.one_hot(labels, classes, dtype=rows.dtype), rows)


def _devices() -> list[Any]:
    """Returns this process's devices, or one of them inside work that is already sharded."""
    return jax.local_devices()[: None if jax.sharding.get_abstract_mesh().empty else 1]


def map_devices(function: Callable[..., Any], items: Any, *shared: Any) -> Any:
    """Returns `function(item, *shared)` for each item, stacked, like `jax.lax.map`.

    The leading axis of the pytree `items` is sharded over this process's devices, whether or not
    it divides evenly. Each item runs the same program as it would on one device.
    """

    def each(items: Any, shared: Any) -> Any:
        return jax.lax.map(lambda item: function(item, *shared), items)

    devices, count = _devices(), len(jax.tree.leaves(items)[0])
    if len(devices) == 1:
        return each(items, shared)
    split = PartitionSpec("items")
    results = jax.shard_map(
        each,
        mesh=Mesh(np.array(devices), ("items",)),
        in_specs=(split, PartitionSpec()),
        out_specs=split,
        check_vma=False,
    )(_padded(items, 0, count + -count % len(devices)), shared)
    return jax.tree.map(lambda leaf: leaf[:count], results)


def one_blas_thread() -> contextlib.AbstractContextManager:
    """For many small factorisations: LAPACK's own threads would spin, and slow them manyfold."""
    importlib.import_module("scipy.linalg")  # JAX's LAPACK, which must be loaded to be limited.
    return threadpool_limits(1, "blas")


def map_threads(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Calls `function` on each item from several threads. XLA runs a small program on one core.

    Programs on several devices must start in one order, so with those it takes the items in turn.
    """
    items = list(items)
    if len(items) < 2 or len(_devices()) > 1 or threading.current_thread().name.startswith(_WORKER):
        return list(map(function, items))
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with ThreadPoolExecutor(min(cores or 1, 16), _WORKER) as pool:
        return list(pool.map(function, items))


def chunked(
    function: Callable[..., Any], rows: Any, *shared: Any, size: int | None = None, **static: Any
) -> Any:
    """Returns `function(rows, *shared, **static)`, computed `size` rows at a time.

    Each chunk is sharded over the devices. On arrays at hand the chunks also go to several threads,
    are padded so that a new number of rows compiles nothing, and are joined on the host. Traced
    arrays go through `jax.lax.map`. Exactly one chunk's result is left on the device.

    Args:
        function: pure, and each row of its result depends on that row of `rows` alone.
        rows: a pytree of arrays with the same leading axis.
        shared: pytrees that every chunk needs.
        size: by default, as many images as suit the backend.
        static: hashable options.
    """
    forking.check()
    chex.assert_equal_shape_prefix(jax.tree.leaves(rows), 1)  # A shorter array would be padded.
    count, devices = len(jax.tree.leaves(rows)[0]), len(_devices())
    size = size or (_FEW if on_cpu() else _MANY) * devices
    mapped = functools.partial(_mapped, function, size, tuple(static.items()))
    if traced(rows, shared) or staging():
        return mapped(rows, *shared)
    call = mapped if devices > 1 else functools.partial(function, **static)
    if count in (0, size):
        return call(rows, *shared)

    def run(span: tuple[int, int]) -> Any:
        return take(call(_padded(rows, *span), *shared), slice(count - span[0]))

    # A few rows left over are not padded to a large chunk.
    rest = count % size if size > _FEW and count % size <= size // 4 else 0
    spans = [(start, size) for start in range(0, count - rest, size)]
    spans += [(start, _FEW) for start in range(count - rest, count, _FEW)]
    return concatenate([run(spans[0]), *map_threads(run, spans[1:])])  # The first compiles, alone.


def _padded(rows: Any, start: int, count: int) -> Any:
    """Returns `count` rows from `start` on, repeating the last one if there are too few."""
    last, stop = len(jax.tree.leaves(rows)[0]) - 1, start + count
    return take(rows, slice(start, stop) if stop <= last + 1 else np.r_[start:stop].clip(0, last))


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _mapped(function: Callable[..., Any], size: int, static: tuple, rows: Any, *shared: Any) -> Any:
    # XLA would evaluate the work on closed-over images while compiling, and very slowly.
    rows, shared = jax.lax.optimization_barrier((rows, shared))
    count, call = len(jax.tree.leaves(rows)[0]), functools.partial(function, **dict(static))
    chunks = min(count, -(-count // size) * len(_devices()))
    if chunks == 1:
        return call(rows, *shared)
    length = -(-count // chunks)
    rows = _padded(rows, 0, chunks * length)
    items = jax.tree.map(lambda leaf: leaf.reshape(chunks, length, *leaf.shape[1:]), rows)
    results = map_devices(call, items, *shared)
    return jax.tree.map(lambda leaf: jax.lax.collapse(leaf, 0, 2)[:count], results)
