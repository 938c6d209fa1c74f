"""What is printed and plotted."""

import importlib.metadata
import os
import platform
import re
from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np
from matplotlib.figure import Figure

from experiments.benchmark.measure import BLAS_THREADS
from experiments.benchmark.peers.window_kernels import cores
from experiments.support.results import Results, Row, as_table
from fkjax import plots

_PACKAGES = re.compile(r"fkjax|jax|jaxlib|numpy|scipy|scikit-learn|mlxtend|phasepack|opencv.*")
_SHOWN = (
    *("case", "work", "peer", "cold_s", "warm_s", "peer_s", "ratio", "target", "met", "agrees"),
    *("peak_mb", "device_mb", "cores", "peer_cores", "per_second", "unit"),
)
_LEGEND = """\
Cold is a new process's first call, with no compile cache; warm is the best of up to five more.
Commands and studies start anew each time: cold with an empty cache, warm with a filled one.
A peer's time is its best call. Cores is the mean number kept busy; the targets are for two."""


def machine() -> str:
    """Says what the times were measured on. It starts the backend: use a process of its own."""
    file, devices = Path("/proc/cpuinfo"), jax.local_devices()
    named = re.search(r"model name\s*: (.+)", file.read_text()) if file.exists() else None
    installed = importlib.metadata.distributions()
    versions = {f"{p.name} {p.version}" for p in installed if _PACKAGES.fullmatch(p.name or "")}
    names = *BLAS_THREADS, "OMP_NUM_THREADS", "XLA_FLAGS"
    settings = " ".join(f"{name}={os.environ[name]}" for name in names if name in os.environ)
    return f"""Hardware: {named[1] if named else platform.machine()}, {cores()} cores
Backend: {len(devices)} x {devices[0].device_kind} ({devices[0].platform})
Versions: Python {platform.python_version()}, {", ".join(sorted(versions))}
Settings that can slow a side: {settings or "none"}"""


def _cell(value: object) -> object:
    if isinstance(value, float):  # Three significant digits, lined up on the right.
        return np.format_float_positional(value, 3, fractional=False, trim="-").rjust(8)
    return ("NO", "yes")[value] if isinstance(value, bool) else value


def text(rows: Sequence[Row]) -> str:
    """Returns the table, without its empty columns, and what a reader must know about it."""
    used = [name for name in _SHOWN if any(row.get(name) is not None for row in rows)]
    lines = [as_table([{name: _cell(row.get(name)) for name in used} for row in rows]), "", _LEGEND]
    for row in rows:
        if (share := row.get("peer_share_timed", 1)) < 1:
            lines.append(f"{row['case']}: the peer's time is scaled up from {share:.0%} of it.")
        if "skipped" in row:
            lines.append(f"{row['case']}: skipped {row['peer']}, as {row['skipped']}.")
        if "failed" in row:
            lines.append(f"{row['case']} FAILED: {row['failed']}")
        if row.get("agrees") is False:
            lines.append(f"{row['case']} DISAGREES: the {row['check']} is {row['difference']:.3g}.")
    return "\n".join(lines)


def scaling(points: Results) -> Figure:
    """Draws time and memory against the amount of work, for each "curve" of the rows."""
    figure, axes = plots.panels(2, len(points.values("curve")), size=(3.2, 2.6))
    for (setting, curve), (time, memory) in zip(points.groups("curve"), axes.T, strict=True):
        amounts = curve.values("amount")
        for panel, columns in (time, ("warm_s", "cold_s")), (memory, ("peak_mb", "device_mb")):
            for column in filter(curve.values, columns):
                curve.curve(panel, "amount", column, column)
            panel.set(xscale="log", xlabel=curve.rows[0]["unit"])
            panel.set_xticks(amounts, [f"{amount:,}" for amount in amounts], fontsize="small")
            panel.set_xticks([], minor=True)
            panel.legend(frameon=False, fontsize="small")
        time.set(title=setting["curve"], yscale="log", ylabel="seconds")
        memory.set(ylabel="MB", ylim=(0, 1.1 * memory.get_ylim()[1]))
    return figure
