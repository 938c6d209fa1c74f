"""Runs cases, and turns what their sides measured into rows."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator

from experiments.benchmark import files
from experiments.benchmark.case import Case, Side
from experiments.benchmark.measure import Measurement, isolated, time_side
from experiments.benchmark.workload import Workload
from experiments.support.results import Row

COLUMNS = (
    *("case", "work", "cold_s", "warm_s", "cores", "peak_mb", "device_mb"),
    *("amount", "unit", "per_second"),
    *("peer", "peer_s", "peer_share_timed", "peer_cores", "peer_peak_mb"),
    *("ratio", "target", "met", "check", "difference", "agrees", "skipped", "failed"),
)


def _measure(work: Workload, side: Side) -> Measurement:
    work = dataclasses.replace(work, small=side.small)
    if side.model and not work.model_file(side.model).exists():
        isolated(files.write_model, work, side.model)
    return isolated(time_side, side, work, threads=side.threads)


def _own(ours: Measurement) -> Row:
    amount, unit = ours.amount or (None, None)
    return {
        "work": ours.work,
        "cold_s": ours.cold.seconds,
        "warm_s": ours.warm and ours.warm.seconds,
        "cores": ours.best.cores,
        "peak_mb": ours.megabytes,
        "device_mb": ours.device_megabytes,
        "amount": amount,
        "unit": unit,
        "per_second": amount and amount / ours.best.seconds,
    }


def _compared(case: Case, ours: Measurement, theirs: Measurement) -> Row:
    best = min(theirs.cold, theirs.best)
    ratio = best.seconds / ours.best.seconds
    row: Row = {
        "peer_s": best.seconds,
        "peer_share_timed": theirs.share,
        "peer_cores": best.cores,
        "peer_peak_mb": theirs.megabytes,
        "ratio": 1 / ratio if case.slower else ratio,
    }
    targets = {}
    if case.faster:
        targets[f"{case.faster:g}x"] = row["ratio"] >= case.faster
    if case.slower:
        targets[f"at most {case.slower:g}x its time"] = row["ratio"] <= case.slower
    if case.megabytes:
        targets[f"{case.megabytes / 1000:g} GB"] = ours.megabytes < case.megabytes
    if targets:
        row |= {"target": ", ".join(targets), "met": all(targets.values())}
    if case.check:
        difference = float(case.check.difference(ours.answer, theirs.answer))
        agrees = difference <= case.check.limit
        row |= {"check": case.check.name, "difference": difference, "agrees": agrees}
    return row


def measured(cases: Iterable[Case], work: Workload) -> Iterator[Row]:
    """Yields a row for each case. One that fails says why, and the others still run."""
    measure = functools.cache(functools.partial(_measure, work))
    for case in cases:
        row: Row = {"case": case.name, "peer": case.peer}
        try:
            row |= _own(measure(case.ours))
            if case.theirs:
                row |= _compared(case, measure(case.ours), measure(case.theirs))
        except Exception as error:  # Anything that a side raised, or the death of its process.
            if isinstance(error, ModuleNotFoundError) and "work" in row:
                row["skipped"] = f"{error.name} is missing; install fkjax[benchmark]"
            else:
                row["failed"] = " ".join(f"{type(error).__name__}: {error}".split())
        yield row
