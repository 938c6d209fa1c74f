"""What a case is: some work of ours, perhaps a peer that does the same, and a target."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Job(NamedTuple):
    """Work that is ready to be timed."""

    run: Callable[[], Any]
    work: str = ""  # What it does, with its sizes.
    answer: Callable[[Any], Any] | None = None  # Of the result: what both sides must agree on.
    amount: tuple[float, str] | None = None  # How much it does, and of what, for a rate or a plot.
    share: float = 1.0  # The part of the work that `run` does, if it takes a sample.
    once: bool = False  # A slow first call is not repeated, as it has nothing to warm up.


class Side(NamedTuple):
    """A way to make a job in another process. Equal sides are measured once in a run."""

    setup: Callable[..., Job]  # Called with the workload and the arguments. Not timed.
    arguments: tuple[Any, ...] = ()
    small: bool = False  # Use a gallery of ORL's size.
    model: str | None = None  # The recipe whose model it reads, which another process fits.
    threads: bool = False  # It has a thread for each core, so BLAS must start none.


class Check(NamedTuple):
    """The sides agree if `difference` of our answer and the peer's is at most `limit`."""

    name: str
    difference: Callable[[Any, Any], float]
    limit: float


class Case(NamedTuple):
    """A row of the table."""

    name: str
    ours: Side
    peer: str | None = None
    theirs: Side | None = None
    check: Check | None = None
    faster: float | None = None  # The target: the least ratio of the peer's time to ours.
    megabytes: int | None = None  # The target for our peak memory.
    curve: str | None = None  # The panel of scaling.png on which it is a point.
