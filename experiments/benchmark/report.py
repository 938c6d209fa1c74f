"""The printed table and the plots."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from experiments.benchmark.case import Case
from experiments.benchmark.problems import GFLOP
from experiments.support.results import Row, as_table
from fkjax import plots

FIGURES = ("peers", "scaling")
_LEGEND = """\
Cold is a new process's first call, with no compile cache; warm is the best of up to five more.
Commands and studies start anew each time: cold with an empty cache, warm with a filled one.
A peer's time is its best call; ~ marks one scaled up from an even sample of the windows.
Cores is the mean number kept busy, by fkjax / by the peer. The targets are for two cores."""
_SHOWN = {True: "yes", False: "NO", None: None}


def _short(value: float | None, mark: str = "") -> str | None:
    """Three significant digits, lined up on the right."""
    if value is None:
        return None
    return (mark + np.format_float_positional(value, 3, fractional=False, trim="-")).rjust(8)


def _cells(row: Row) -> Row:
    cores = [f"{row[name]:.1f}" for name in ("cores", "peer_cores") if name in row]
    return {
        "case": row["case"],
        "work": row.get("work"),
        "peer": row["peer"],
        "  cold s": _short(row.get("cold_s")),
        "  warm s": _short(row.get("warm_s")),
        "  peer s": _short(row.get("peer_s"), "~" * (row.get("peer_share_timed", 1) < 1)),
        "   ratio": _short(row.get("ratio")),
        "target": row.get("target"),
        "met": _SHOWN[row.get("met")],
        "agrees": _SHOWN[row.get("agrees")],
        "peak MB": row.get("peak_mb"),
        "device MB": row.get("device_mb"),
        "cores": " / ".join(cores) or None,
        "  a second": row.get("unit") and f"{_short(row['per_second'])} {row['unit']}",
    }


def _notes(rows: Sequence[Row]) -> list[str]:
    rates = {row["case"]: row["per_second"] for row in rows if row.get("unit") == GFLOP}
    products = [rates.pop(name) for name in list(rates) if ".product." in name]
    notes = [
        f"{name}: {rate:,.0f} GFLOP/s, {rate / max(products):.0%} of the best float32 matrix "
        f"product's {max(products):,.0f}."
        for name, rate in rates.items()
        if products
    ]
    for row in rows:
        if "skipped" in row:
            notes.append(f"{row['case']}: skipped {row['peer']}, as {row['skipped']}.")
        if "failed" in row:
            notes.append(f"{row['case']} FAILED: {row['failed']}")
        if row.get("agrees") is False:
            notes.append(f"{row['case']} DISAGREES: the {row['check']} is {row['difference']:.3g}.")
    return notes


def text(rows: Sequence[Row]) -> str:
    """Returns the table, without its empty columns, and what a reader must know about it."""
    cells = [{name: v for name, v in _cells(row).items() if v is not None} for row in rows]
    used = [name for name in _cells(rows[0]) if any(name in row for row in cells)]
    table = as_table([{name: row.get(name) for name in used} for row in cells])
    return "\n".join([table, "", _LEGEND, *_notes(rows)])


def _peers(pairs: Sequence[tuple[Case, Row]]) -> Figure:
    figure, ((axes,),) = plots.panels(size=(8, 1.2 + 0.28 * len(pairs)))
    ratios = np.array([row["ratio"] for _, row in pairs])
    places = np.arange(len(pairs))
    axes.barh(places, ratios - 1, left=1, label="measured, warm")
    axes.plot([case.faster or np.nan for case, _ in pairs], places, "kd", label="target")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(places, [f"{case.name} ({case.peer})" for case, _ in pairs], fontsize="small")
    axes.set(xscale="log", xlabel="the peer's time over fkjax's", ylim=(len(pairs) - 0.4, -0.6))
    figure.legend(loc="outside lower right", ncols=2, frameon=False)
    return figure


def _scaling(curves: dict[str, list[Row]]) -> Figure:
    figure, axes = plots.panels(2, len(curves), size=(3.2, 2.6))
    for (title, rows), (time, memory) in zip(curves.items(), axes.T, strict=True):
        rows = sorted(rows, key=lambda row: row["amount"])
        amounts = [row["amount"] for row in rows]
        for column, label, panel in (
            ("warm_s", "warm", time),
            ("cold_s", "cold", time),
            ("peak_mb", "host", memory),
            ("device_mb", "device", memory),
        ):
            if any(row[column] for row in rows):
                values = [row[column] or np.nan for row in rows]
                colour = "C1" if label in ("cold", "device") else "C0"
                panel.plot(amounts, values, "o-", color=colour, markersize=3, label=label)
        time.set(title=title, yscale="log", ylabel="seconds")
        memory.set(xlabel=rows[0]["unit"], ylabel="peak MB", ylim=(0, 1.1 * memory.get_ylim()[1]))
        for panel in (time, memory):
            panel.set_xscale("log")
            panel.set_xticks(amounts, [f"{amount:,}" for amount in amounts], fontsize="small")
            panel.set_xticks([], minor=True)
            panel.legend(frameon=False, fontsize="small")
    return figure


def figures(cases: Sequence[Case], rows: Sequence[Row]) -> dict[str, Figure]:
    """Returns those of `FIGURES` that the rows have something for."""
    pairs = list(zip(cases, rows, strict=True))
    compared = [(case, row) for case, row in pairs if case.check and "ratio" in row]
    curves: dict[str, list[Row]] = {}
    for case, row in pairs:
        if case.curve and "amount" in row:
            curves.setdefault(case.curve, []).append(row)
    drawn = {"peers": _peers(compared)} if compared else {}
    return drawn | ({"scaling": _scaling(curves)} if curves else {})
