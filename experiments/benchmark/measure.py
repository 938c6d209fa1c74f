"""Times one side in a new process. It imports no NumPy, as BLAS reads its settings on import."""

import multiprocessing
import os
import resource
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from typing import TYPE_CHECKING, Any, TypeVar

from experiments.benchmark.case import Side

if TYPE_CHECKING:
    from experiments.benchmark.workload import Workload

T = TypeVar("T")
BLAS_THREADS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_MOST_CALLS = 5
_PATIENCE = 4.0  # Seconds of calls after which no further one begins.
_MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024
_PROCESSES = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN


def isolated(function: Callable[..., T], *arguments: Any, threads: bool = False) -> T:
    """Calls a function in a new process with no compile cache. For `threads`, see `Side`."""
    settings = {"JAX_ENABLE_COMPILATION_CACHE": "0"} | dict.fromkeys(BLAS_THREADS * threads, "1")
    # A process started from this one would inherit its `ru_maxrss`. The server is a bare Python.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([])
    with ProcessPoolExecutor(1, context, _configure, (settings,)) as process:
        return process.submit(function, *arguments).result()


def _configure(settings: Mapping[str, str]) -> None:
    os.environ.update(settings)


def _cpu_seconds() -> float:
    return sum(use.ru_utime + use.ru_stime for use in map(resource.getrusage, _PROCESSES))


def time_side(side: Side, work: "Workload") -> dict[str, Any]:
    """Times a first call, and the best of a few more. Imports and a device's start are left out."""
    job = side.setup(work, *side.arguments)
    jax = sys.modules.get("jax")
    devices = jax.local_devices() if jax else []
    if jax:
        jax.clear_caches()  # The setup may have compiled some of the job.

    def call() -> tuple[float, float, Any]:
        """Returns the seconds, the mean number of cores that were busy, and the result."""
        cpu, start = _cpu_seconds(), time.perf_counter()
        result = jax.block_until_ready(job.run()) if jax else job.run()
        seconds = time.perf_counter() - start
        return seconds, (_cpu_seconds() - cpu) / seconds, result

    cold, cores, result = call()
    answer = job.answer(result) if job.answer else None
    del result  # Or it would count towards the later calls' memory.
    warm: list[tuple[float, float]] = []
    while len(warm) < _MOST_CALLS and cold * job.once + sum(s for s, _ in warm) < _PATIENCE:
        warm.append(call()[:2])
    best, cores = min(warm, default=(cold, cores))
    peak = max(resource.getrusage(who).ru_maxrss for who in _PROCESSES) * _MAXRSS_BYTES
    held = sum((device.memory_stats() or {}).get("peak_bytes_in_use", 0) for device in devices)
    amount, unit = job.amount or (None, None)
    return {
        "work": job.work,
        "cold_s": cold / job.share,
        "warm_s": best / job.share,
        "share_timed": job.share,
        "cores": cores,
        "peak_mb": round(peak / 1e6),
        "device_mb": round(held / 1e6) or None,
        "amount": amount,
        "unit": unit,
        "per_second": amount and amount / best,
        "answer": answer,
    }
