"""Times one side in a new process. It imports no NumPy, as BLAS reads its settings on import."""

import multiprocessing
import os
import resource
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from experiments.benchmark.case import Side

if TYPE_CHECKING:
    from experiments.benchmark.workload import Workload

T = TypeVar("T")
BLAS_THREADS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_MOST_CALLS = 5
_PATIENCE = 4.0  # Seconds of calls after which no further one begins.
_MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024
_PROCESSES = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN


class Call(NamedTuple):
    """One call's seconds, and the mean number of cores that it kept busy."""

    seconds: float
    cores: float


class Measurement(NamedTuple):
    """What a job did and took. `warm` is None for a job that ran once."""

    work: str
    amount: tuple[float, str] | None
    share: float
    answer: Any
    cold: Call
    warm: Call | None
    megabytes: int
    device_megabytes: int | None

    @property
    def best(self) -> Call:
        """The call that is compared."""
        return self.warm or self.cold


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


def time_side(side: Side, work: "Workload") -> Measurement:
    """Times a first call, and the best of a few more. Imports and a device's start are left out."""
    job = side.setup(work, *side.arguments)
    jax = sys.modules.get("jax")
    devices = jax.local_devices() if jax else []
    if jax:
        jax.clear_caches()  # The setup may have compiled some of the job.

    def call() -> tuple[Call, Any]:
        cpu, start = _cpu_seconds(), time.perf_counter()
        result = jax.block_until_ready(job.run()) if jax else job.run()
        seconds = time.perf_counter() - start
        return Call(seconds / job.share, (_cpu_seconds() - cpu) / seconds), result

    cold, result = call()
    answer = job.answer(result) if job.answer else None
    del result  # Or it would count towards the later calls' memory.
    warm: list[Call] = []
    spent = cold.seconds * job.share if job.once else 0.0
    while len(warm) < _MOST_CALLS and spent < _PATIENCE:
        warm.append(call()[0])
        spent += warm[-1].seconds * job.share
    peak = max(resource.getrusage(who).ru_maxrss for who in _PROCESSES) * _MAXRSS_BYTES
    held = sum((device.memory_stats() or {}).get("peak_bytes_in_use", 0) for device in devices)
    return Measurement(
        *(job.work, job.amount, job.share, answer, cold, min(warm, default=None)),
        megabytes=round(peak / 1e6),
        device_megabytes=round(held / 1e6) if held else None,
    )
