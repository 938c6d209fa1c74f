"""What a case is: some work of ours, perhaps a peer that does the same, and a target."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple


class Job(NamedTuple):
    """Work that is ready to be timed.

    Attributes:
        run: the timed call.
        work: what it does, with its sizes.
        answer: turns its result into what the two sides must agree on. Not timed.
        amount: how much it does, and of what, for a rate or a plot.
        share: the part of the work that `run` does, if it takes a sample.
        once: a first call that takes long is not repeated, as it has nothing to warm up.
    """

    run: Callable[[], Any]
    work: str = ""
    answer: Callable[[Any], Any] | None = None
    amount: tuple[float, str] | None = None
    share: float = 1.0
    once: bool = False


@dataclasses.dataclass(frozen=True)
class Side:
    """A way to make a job in another process. Equal sides are measured once in a run.

    Attributes:
        setup: called with the workload and `arguments`. Not timed.
        arguments: hashable, and fit for pickle.
        small: use a gallery of ORL's size.
        model: the recipe whose saved model it reads. Fitting is left to another process, so that
            its compilations and its memory do not count.
        threads: it has a thread for each core, so BLAS must start none.
    """

    setup: Callable[..., Job]
    arguments: tuple[Any, ...] = ()
    small: bool = False
    model: str | None = None
    threads: bool = False


class Check(NamedTuple):
    """The sides agree if `difference` of our answer and the peer's is at most `limit`."""

    name: str
    difference: Callable[[Any, Any], float]
    limit: float


@dataclasses.dataclass(frozen=True)
class Case:
    """A row of the table.

    Attributes:
        name: for --cases.
        ours: fkjax's side.
        peer: the name of the other side.
        theirs: the other side.
        check: how their answers are compared.
        faster: the target, as the least ratio of the peer's time to ours.
        slower: or, where the peer is fkjax on less data, the most ratio of our time to its.
        megabytes: the target for our peak memory.
        curve: the panel of scaling.png on which it is a point.
    """

    name: str
    ours: Side
    peer: str | None = None
    theirs: Side | None = None
    check: Check | None = None
    faster: float | None = None
    slower: float | None = None
    megabytes: int | None = None
    curve: str | None = None


def at_both_sizes(name: str, side: Side) -> list[Case]:
    """Returns NAME.small, on a gallery of ORL's size, and NAME.large, on all the data."""
    return [
        Case(f"{name}.small", dataclasses.replace(side, small=True)),
        Case(f"{name}.large", side),
    ]
