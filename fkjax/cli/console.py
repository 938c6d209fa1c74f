"""Results on stdout, and everything else on stderr."""

import sys

from tqdm import tqdm

from fkjax import tables


def say(text: str) -> None:
    """Prints a line on stderr, above any progress bar."""
    tqdm.write(text, file=sys.stderr)


def row(*cells: object) -> None:
    """Prints a row of CSV, with fractions to six digits."""
    sys.stdout.write(tables.line(float(f"{c:.6g}") if isinstance(c, float) else c for c in cells))


def count(number: int, one: str, many: str | None = None) -> str:
    """Returns such as `1 person` or `2 people`."""
    return f"{number:,} {one if number == 1 else many or one + 's'}"
