"""A study's rows, and their means and spreads as tables, curves and bars."""

import dataclasses
import io
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from fkjax import plots

Row = dict[str, Any]


class Repeat(NamedTuple):
    """What one repeat measured."""

    rows: list[Row]
    kept: dict[str, np.ndarray]


def encode(rows: Iterable[Row], kept: Mapping[str, ArrayLike]) -> bytes:
    """Returns a repeat as an .npz file: the form in which it is saved, and sent between hosts."""
    arrays: dict[str, Any] = {f"kept {name}": np.asarray(value) for name, value in kept.items()}
    text = json.dumps(list(rows), default=lambda number: number.item())
    stream = io.BytesIO()
    np.savez_compressed(stream, rows=np.frombuffer(text.encode(), np.uint8), **arrays)
    return stream.getvalue()


def decode(content: bytes) -> Repeat:
    """Inverts `encode`."""
    with np.load(io.BytesIO(content)) as file:
        kept = {name.removeprefix("kept "): file[name] for name in file if name != "rows"}
        return Repeat(json.loads(file["rows"].tobytes()), kept)


def columns(rows: Iterable[Row]) -> list[str]:
    """Returns the rows' columns, in the order in which they first appear."""
    return list(dict.fromkeys(name for row in rows for name in row))


def as_table(rows: Sequence[Row]) -> str:
    """Lines rows up under their column names, with two decimals."""
    lines: list[list[str]] = [[] for _ in range(len(rows) + 1)]
    for name in columns(rows):
        values = [row.get(name) for row in rows]
        cells = [name] + [
            "" if v is None else f"{v:.2f}" if isinstance(v, float) else str(v) for v in values
        ]
        pad = str.ljust if any(isinstance(value, str) for value in values) else str.rjust
        for line, cell in zip(lines, cells, strict=True):
            line.append(pad(cell, max(map(len, cells))))
    return "\n".join("  ".join(line).rstrip() for line in lines)


@dataclasses.dataclass(frozen=True)
class Results:
    """The rows of every repeat.

    Attributes:
        rows: what `measure` yielded, with "repeat" and "seed". A missing column reads as None.
        kept: `Trial.kept` of each repeat.
    """

    rows: list[Row]
    kept: list[dict[str, np.ndarray]]

    def where(self, **wanted: object) -> "Results":
        """Returns the rows that have these values."""
        rows = [r for r in self.rows if all(r.get(name) == v for name, v in wanted.items())]
        return Results(rows, self.kept)

    def values(self, column: str) -> list[Any]:
        """Returns a column's distinct values other than None, in their first order."""
        return list(dict.fromkeys(r[column] for r in self.rows if r.get(column) is not None))

    def groups(self, *by: str) -> Iterator[tuple[Row, "Results"]]:
        """Yields each distinct setting of some columns, with its rows."""
        for key in dict.fromkeys(tuple(row.get(name) for name in by) for row in self.rows):
            setting = dict(zip(by, key, strict=True))
            yield setting, self.where(**setting)

    def spread(self, column: str) -> tuple[float, float]:
        """Returns a column's mean and sample standard deviation (0 for one row)."""
        values = np.array([row.get(column) for row in self.rows], float)
        return float(values.mean()), float(values.std(ddof=min(1, len(values) - 1)))

    def summary(self, by: Sequence[str], measure: str, *others: str) -> list[Row]:
        """Returns a row for each setting: the means of some columns, and the first one's "sd"."""
        return [
            setting
            | {measure: group.spread(measure)[0]}
            | ({"sd": group.spread(measure)[1]} if len(group.rows) > 1 else {})
            | {other: group.spread(other)[0] for other in others}
            for setting, group in self.groups(*by)
        ]

    def curve(self, axes: Axes, x: str, y: str, label: str | None = None, **style: Any) -> None:
        """Draws the mean of `y` against `x`, in a band of one standard deviation."""
        places = sorted(self.values(x))
        mean, sd = np.array([self.where(**{x: place}).spread(y) for place in places]).T
        style = {"marker": "o", "markersize": 3, **style}
        (line,) = axes.plot(places, mean, label=label and plots.plain(label), **style)
        # The edge keeps the band of a single point visible.
        axes.fill_between(places, mean - sd, mean + sd, color=line.get_color(), alpha=0.15)
        axes.set(xlabel=_words(x), ylabel=_words(y))

    def level(self, axes: Axes, y: str, label: str | None = None, **style: Any) -> None:
        """Draws the mean of `y` right across the axes, in a band of one standard deviation."""
        mean, sd = self.spread(y)
        line = axes.axhline(mean, label=label and plots.plain(label), **style)
        axes.axhspan(mean - sd, mean + sd, color=line.get_color(), alpha=0.1, linewidth=0)

    def bars(self, axes: Axes, by: str, x: str, **style: Any) -> None:
        """Draws a bar for each value of `by`, top down: the mean of `x` and its deviation."""
        names = self.values(by)
        mean, sd = np.array([self.where(**{by: name}).spread(x) for name in names]).T
        drawn = axes.barh(range(len(names)), mean, xerr=sd, **style)
        axes.bar_label(drawn, fmt="%.3g", padding=3, fontsize="small")
        axes.set_yticks(range(len(names)), [plots.plain(name) for name in names])
        axes.margins(x=0.12)
        axes.set(xlabel=_words(x), xlim=(0, None), ylim=(len(names) - 0.4, -0.6))


def _words(column: str) -> str:
    return column.replace("_percent", " (%)").replace("_", " ")
