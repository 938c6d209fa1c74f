"""Measures of identification and verification, on the host, each in O(n log n) or less.

Higher scores are more alike, and a score is accepted when it is at least the threshold. Rates are
fractions. `scores` is [probes, classes] and `labels` [probes] gives each probe's column.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class DetCurve(NamedTuple):
    """Both errors at every distinct score, rising, and at a last threshold that accepts nothing."""

    thresholds: np.ndarray
    far: np.ndarray  # The share of impostor scores accepted.
    frr: np.ndarray  # The share of genuine scores refused.


class OpenSetCurve(NamedTuple):
    """Open-set identification at rising thresholds. The last accepts nothing."""

    thresholds: np.ndarray
    far: np.ndarray  # The share of strangers accepted.
    rate: np.ndarray  # The share of known probes both accepted and right.


def error_rate(predicted: ArrayLike, labels: ArrayLike) -> float:
    """Returns the share of `predicted` labels that are wrong."""
    predicted, labels = np.asarray(predicted), np.asarray(labels)
    if predicted.shape != labels.shape or not labels.size:
        raise ValueError(
            f"predicted and labels must have one shape and not be empty, got {predicted.shape} "
            f"and {labels.shape}."
        )
    return float(np.mean(predicted != labels))


def split_scores(scores: ArrayLike, labels: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Returns the genuine scores [probes] and the impostor scores [probes, classes - 1]."""
    scores, labels = _checked("scores", scores), np.asarray(labels)
    if scores.ndim != 2 or labels.shape != scores.shape[:1]:
        raise ValueError(
            f"scores must be [probes, classes] and labels [probes], got {scores.shape} and "
            f"{labels.shape}."
        )
    probes, classes = scores.shape
    if labels.dtype.kind not in "iu" or labels.min() < 0 or labels.max() >= classes:
        raise ValueError(
            f"labels must be column numbers in 0..{classes - 1}, got {np.unique(labels)}. Look "
            "names up in the model's classes, and leave strangers out."
        )
    own = labels[:, None] == np.arange(classes)
    return scores[own], scores[~own].reshape(probes, classes - 1)


def det_curve(genuine: ArrayLike, impostor: ArrayLike) -> DetCurve:
    """Returns the false-accept and false-reject rates of two sets of scores, of any shape."""
    genuine, impostor = _checked("genuine", genuine), _checked("impostor", impostor)
    thresholds = _thresholds(genuine, impostor)
    far = _accepted(impostor, thresholds) / impostor.size
    return DetCurve(thresholds, far, 1 - _accepted(genuine, thresholds) / genuine.size)


def equal_error_rate(genuine: ArrayLike, impostor: ArrayLike) -> float:
    """Returns the rate at which the DET curve, joined by straight lines, has FAR = FRR."""
    _, far, frr = det_curve(genuine, impostor)
    # Each step accepts fewer scores, so FRR - FAR rises strictly from -1 to 1.
    return float(np.interp(0, frr - far, far))


def tar_at_far(genuine: ArrayLike, impostor: ArrayLike, *, far: float) -> float:
    """Returns the most genuine scores that any threshold accepts, as a share, within `far`."""
    curve = det_curve(genuine, impostor)
    return _best_within(far, curve.far, 1 - curve.frr)


def cmc(scores: ArrayLike, labels: ArrayLike) -> np.ndarray:
    """Returns [classes]: the share of probes whose class ranks first, in the first two, and so on.

    Ties count against the probe.
    """
    genuine, impostor = split_scores(scores, labels)
    rivals = np.sum(impostor >= genuine[:, None], axis=1)
    return np.cumsum(np.bincount(rivals, minlength=impostor.shape[1] + 1)) / len(genuine)


def open_set_curve(scores: ArrayLike, labels: ArrayLike, strangers: ArrayLike) -> OpenSetCurve:
    """Returns the curve of known probes' `scores` against `strangers` [strangers, classes].

    A stranger is accepted if their best score is. A tie for first place is not right.
    """
    genuine, impostor = split_scores(scores, labels)
    right = genuine[np.all(impostor < genuine[:, None], axis=1)]
    strangers = _checked("strangers", strangers)
    best = strangers.reshape(len(strangers), -1).max(axis=1)
    thresholds = _thresholds(right, best)
    far = _accepted(best, thresholds) / len(best)
    return OpenSetCurve(thresholds, far, _accepted(right, thresholds) / len(genuine))


def open_set_rate(
    scores: ArrayLike, labels: ArrayLike, strangers: ArrayLike, *, far: float
) -> float:
    """Returns the share of known probes accepted and right, with at most `far` of strangers."""
    curve = open_set_curve(scores, labels, strangers)
    return _best_within(far, curve.far, curve.rate)


def _checked(name: str, scores: ArrayLike) -> np.ndarray:
    values = np.asarray(scores, np.float64)
    if not values.size:
        raise ValueError(f"{name} is empty. Give at least one score.")
    if not np.all(values < np.inf):
        raise ValueError(f"{name} holds NaN or +inf. Give finite scores, or -inf for no match.")
    return values


def _thresholds(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.append(np.union1d(first, second), np.inf)


def _accepted(scores: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    return scores.size - np.searchsorted(np.sort(scores, axis=None), thresholds)


def _best_within(far: float, false_accepts: np.ndarray, rates: np.ndarray) -> float:
    if not 0 <= far <= 1:
        raise ValueError(f"far must be a fraction between 0 and 1, got {far}. Write 1% as 0.01.")
    return float(rates[false_accepts <= far].max())
