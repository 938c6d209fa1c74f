"""What the times were measured on."""

import importlib.metadata
import os
import platform
import re
from pathlib import Path

import jax

from experiments.benchmark.measure import BLAS_THREADS
from experiments.benchmark.peers.window_kernels import cores

_PACKAGES = re.compile(r"fkjax|jax|jaxlib|numpy|scipy|scikit-learn|mlxtend|phasepack|opencv.*")


def _processor() -> str:
    file = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", file.read_text()) if file.exists() else None
    return named[1] if named else platform.machine()


def describe() -> list[str]:
    """Returns a few lines. It starts the backend, so call it in a process of its own."""
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 1e9
    devices = jax.local_devices()
    versions = {
        f"{package.name} {package.version}"
        for package in importlib.metadata.distributions()
        if _PACKAGES.fullmatch(package.name or "")
    }
    names = *BLAS_THREADS, "OMP_NUM_THREADS", "XLA_FLAGS"
    settings = [f"{name}={os.environ[name]}" for name in names if name in os.environ]
    return [
        f"Hardware: {_processor()}, {cores()} cores, {memory:.0f} GB, {platform.system()}",
        f"Backend: {len(devices)} x {devices[0].device_kind} ({devices[0].platform})",
        f"Versions: Python {platform.python_version()}, {', '.join(sorted(versions))}",
        *([f"Settings that can slow a side: {' '.join(settings)}"] if settings else []),
    ]
