"""The scores that strangers reach by chance, and so the least that is accepted at any rate."""

import dataclasses

import numpy as np

# A curve holds the score that one comparison with a stranger passes with each of these chances.
CHANCES = np.array([0.5, *10 ** -np.arange(0.5, 12.1, 0.5)])
# The usual curve, in standard deviations over the median. Up to 1e-5 it was measured on 354 people
# of LFW against 2,048 others, and from there it goes on as it ended: exponentially.
SHAPE = np.array([0, 0.47, 1.34, 2.06, 2.72, 3.35, 3.96, 4.55, *(5.1 + 0.55 * np.arange(17))])
_CROWD = 25  # Among so many people, half of the spread of a probe's scores is its own.
_LEAST = 0.8  # Of the usual variance. Objects score near nobody, and must not pass for that.


def read(curve: tuple[float, ...] | np.ndarray, chance: float) -> float:
    """Returns the score that is passed with some chance."""
    return float(np.interp(-np.log(chance), -np.log(CHANCES), curve))


def check_rate(rate: float) -> None:
    """Refuses what is no false-accept rate."""
    if not 0 < rate < 1:
        raise ValueError(f"false_accept_rate must lie between 0 and 1, not {rate}")


def trust_in_spread(people: int) -> float:
    """Returns how far the spread of a probe's scores over so many people is more than chance."""
    return (people - 1) ** 2 / ((people - 1) ** 2 + _CROWD**2)


def probe_scales(scores: np.ndarray, variance: float, people: int) -> np.ndarray:
    """Returns how much more widely than usual each probe scores, leaving out its best: [probes, 1].

    A face that is near many people is also nearer than usual to its nearest. `scores` may have NaN.
    """
    if not variance or scores.shape[1] < 2:
        return np.ones((len(scores), 1), np.float32)
    squares = np.nansum(scores**2, 1) - np.nanmax(scores, 1, initial=0) ** 2
    ratios = squares / np.maximum(np.sum(~np.isnan(scores), 1) - 1, 1) / variance
    return np.sqrt(np.maximum(1 + trust_in_spread(people) * (ratios - 1), _LEAST))[:, None]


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
        variance: of strangers' scores, for `probe_scales`; zero if the recipe has no metric.
    """

    false_accept_rate: float
    tries: int
    curve: tuple[float, ...] = dataclasses.field(repr=False)
    pairs: tuple[float, ...] | None = dataclasses.field(repr=False)
    offsets: tuple[float, ...] = dataclasses.field(repr=False)
    scales: tuple[float, ...] = dataclasses.field(repr=False)
    variance: float = dataclasses.field(default=0.0, repr=False)

    def at(self, false_accept_rate: float | None) -> "Thresholds":
        """Returns the thresholds for another rate, or for None these."""
        if false_accept_rate is None:
            return self
        check_rate(false_accept_rate)
        return dataclasses.replace(self, false_accept_rate=float(false_accept_rate))

    @property
    def identify(self) -> float:
        """For the usual person and probe, as a stranger's best score."""
        return read(self.curve, self.false_accept_rate / self.tries) if self.curve else np.inf

    @property
    def verify(self) -> float:
        """For the usual person and probe, as a stranger's claim."""
        return read(self.curve, self.false_accept_rate) if self.curve else np.inf

    @property
    def compare(self) -> float | None:
        """For two faces of people whom the model has never seen."""
        return None if self.pairs is None else read(self.pairs, self.false_accept_rate)

    def check(self) -> None:
        """Refuses thresholds that are not known."""
        if not self.curve:
            raise ValueError(
                "this model cannot tell strangers apart: it has no metric, few people, and far "
                "more images of some than of others; fit it again with the default recipe"
            )

    def levelled(self, scores: np.ndarray) -> np.ndarray:
        """Returns scores [probes, classes] as they would be for the usual person and probe."""
        middle, scales = self.curve[0], probe_scales(scores, self.variance, len(self.scales))
        offsets, own = np.array([[self.offsets], [self.scales]], np.float32)
        scales = own * scales
        # In this order the usual person's score is not rounded, so a tie with a stranger stays one.
        return scores / scales + (middle - (middle + offsets) / scales)
