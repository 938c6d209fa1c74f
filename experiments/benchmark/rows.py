"""Runs cases, and turns what their sides measured into rows."""

import functools
from collections.abc import Iterable, Iterator

from experiments.benchmark import files
from experiments.benchmark.case import Case, Side
from experiments.benchmark.measure import isolated, time_side
from experiments.benchmark.workload import Workload
from experiments.support.results import Row


def _measure(work: Workload, side: Side) -> Row:
    work = work._replace(small=side.small)
    if side.model and not work.model_file(side.model).exists():
        isolated(files.write_model, work, side.model)
    return isolated(time_side, side, work, threads=side.threads)


def _compared(case: Case, ours: Row, theirs: Row) -> Row:
    """Our warm call is held against the peer's best one."""
    seconds = min(theirs["cold_s"], theirs["warm_s"])
    row = {"peer_s": seconds, "ratio": seconds / ours["warm_s"]}
    row |= {f"peer_{name}": theirs[name] for name in ("share_timed", "cores", "peak_mb")}
    targets = {}
    if case.faster:
        targets[f"{case.faster:.3g}x"] = row["ratio"] >= case.faster
    if case.megabytes:
        targets[f"{case.megabytes / 1000:g} GB"] = ours["peak_mb"] < case.megabytes
    if targets:
        row |= {"target": ", ".join(targets), "met": all(targets.values())}
    if case.check:
        difference = float(case.check.difference(ours["answer"], theirs["answer"]))
        agrees = difference <= case.check.limit
        row |= {"check": case.check.name, "difference": difference, "agrees": agrees}
    return row


def measured(cases: Iterable[Case], work: Workload) -> Iterator[Row]:
    """Yields a row for each case. One that fails says why, and the others still run."""
    measure = functools.cache(functools.partial(_measure, work))
    for case in cases:
        row: Row = {"case": case.name, "peer": case.peer, "curve": case.curve}
        try:
            row |= {name: value for name, value in measure(case.ours).items() if name != "answer"}
            if case.theirs:
                row |= _compared(case, measure(case.ours), measure(case.theirs))
        except Exception as error:  # Anything that a side raised, or the death of its process.
            if isinstance(error, ModuleNotFoundError) and "work" in row:
                row["skipped"] = f"{error.name} is missing; install fkjax[benchmark]"
            else:
                row["failed"] = " ".join(f"{type(error).__name__}: {error}".split())
        yield row
