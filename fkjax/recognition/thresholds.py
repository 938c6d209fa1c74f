"""The scores that strangers reach by chance, and so the least that is accepted at any rate."""

import dataclasses
from typing import NamedTuple

import numpy as np

# A curve holds the score that one comparison with a stranger passes with each of these chances.
CHANCES = np.array([0.5, *10 ** -np.arange(0.5, 12.1, 0.5)])
# The usual curve, in standard deviations over the median. Up to 1e-5 it was measured on 354 people
# of LFW against 2,048 others, and from there it goes on as it ended: exponentially.
SHAPE = np.array([0, 0.47, 1.34, 2.06, 2.72, 3.35, 3.96, 4.55, *(5.1 + 0.55 * np.arange(17))])


def read(curve: tuple[float, ...] | np.ndarray, chance: float) -> float:
    """Returns the score that is passed with some chance."""
    return float(np.interp(-np.log(chance), -np.log(CHANCES), curve))


def check_rate(rate: float) -> None:
    """Refuses what is no false-accept rate."""
    if not 0 < rate < 1:
        raise ValueError(f"false_accept_rate must lie between 0 and 1, not {rate}")


class Least(NamedTuple):
    """Each person's own thresholds, [classes]."""

    identify: np.ndarray
    verify: np.ndarray


@dataclasses.dataclass(frozen=True)
class Thresholds:
    """How strangers score against a model. A score is accepted if it is over the threshold.

    Attributes:
        false_accept_rate: the share of strangers' images that may pass.
        tries: how many chances to be named a stranger has: one for each person.
        curve: of a stranger's score against one person. Empty if that cannot be known.
        pairs: the curve of two strangers' cosine, or None if the recipe has no metric.
        offsets: how much higher than usual strangers score against each person.
        scales: how much more widely than usual they do.
    """

    false_accept_rate: float
    tries: int
    curve: tuple[float, ...] = dataclasses.field(repr=False)
    pairs: tuple[float, ...] | None = dataclasses.field(repr=False)
    offsets: tuple[float, ...] = dataclasses.field(repr=False)
    scales: tuple[float, ...] = dataclasses.field(repr=False)

    def at(self, false_accept_rate: float | None) -> "Thresholds":
        """Returns the thresholds for another rate, or for None these."""
        if false_accept_rate is None:
            return self
        check_rate(false_accept_rate)
        return dataclasses.replace(self, false_accept_rate=float(false_accept_rate))

    @property
    def identify(self) -> float:
        """For the usual person, as a stranger's best score."""
        return read(self.curve, self.false_accept_rate / self.tries) if self.curve else np.inf

    @property
    def verify(self) -> float:
        """For the usual person, as a stranger's claim."""
        return read(self.curve, self.false_accept_rate) if self.curve else np.inf

    @property
    def compare(self) -> float | None:
        """For two faces of people whom the model has never seen."""
        return None if self.pairs is None else read(self.pairs, self.false_accept_rate)

    @property
    def personal(self) -> Least:
        """Those for each person, at which a stranger is as unlikely to pass for any."""
        if not self.curve:
            raise ValueError(
                "this model cannot tell strangers apart: it has no metric, few people, and far "
                "more images of some than of others; fit it again with the default recipe"
            )
        middle, scales = self.curve[0], np.array(self.scales)
        start = middle + np.array(self.offsets)
        return Least(*(start + scales * (t - middle) for t in (self.identify, self.verify)))
