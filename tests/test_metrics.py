import numpy as np
import pytest

from fkjax import metrics


@pytest.fixture
def trial(rng):
    """Whole-number scores, so that there are many ties."""
    labels = rng.integers(6, size=50)
    scores = rng.integers(8, size=(50, 6)) + 3 * np.eye(6)[labels]
    return scores, labels, rng.integers(9, size=(30, 6))


def test_error_rate():
    assert metrics.error_rate(["a", "b", None, "d"], ["a", "b", "c", "d"]) == 0.25


def test_verification_matches_brute_force(trial):
    scores, labels, _ = trial
    genuine, impostor = metrics.split_scores(scores, labels)
    np.testing.assert_array_equal(genuine, scores[np.arange(50), labels])
    np.testing.assert_array_equal(impostor[7], np.delete(scores[7], labels[7]))
    points = np.array([(np.mean(impostor >= t), np.mean(genuine < t)) for t in range(12)])
    np.testing.assert_allclose(metrics.det_curve(genuine, impostor)[1:], points.T, atol=1e-12)
    for far in (0, 0.2, 0.5, 1):
        expected = max(1 - frr for accepted, frr in points if accepted <= far)
        assert metrics.tar_at_far(genuine, impostor, far=far) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("genuine", "impostor", "expected"),
    [
        ([2, 3], [0, 1], 0),
        ([0], [1], 1),
        ([1, 1], [1], 0.5),
        ([2, 4, 5, 6], [-np.inf, 0, 1, 3], 0.25),
    ],
)
def test_equal_error_rate(genuine, impostor, expected):
    assert metrics.equal_error_rate(genuine, impostor) == pytest.approx(expected)


def test_cmc_counts_ties_against_the_probe(trial):
    scores, labels, _ = trial
    ranks = np.array([sum(row >= row[label]) for row, label in zip(scores, labels, strict=True)])
    expected = [np.mean(ranks <= rank) for rank in range(1, 7)]
    np.testing.assert_allclose(metrics.cmc(scores, labels), expected)


@pytest.mark.parametrize("far", [0, 0.6, 1])
def test_open_set_matches_brute_force(trial, far):
    scores, labels, strangers = trial
    own = scores[np.arange(50), labels]
    right = (scores >= own[:, None]).sum(1) == 1
    allowed = [t for t in range(12) if np.mean(strangers.max(1) >= t) <= far]
    expected = max(np.mean(right & (own >= t)) for t in allowed)
    assert metrics.open_set_rate(scores, labels, strangers, far=far) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: metrics.det_curve([], [1]), "genuine is empty"),
        (lambda: metrics.det_curve([1], [np.nan]), "impostor holds NaN"),
        (lambda: metrics.tar_at_far([1], [0], far=5), "fraction"),
        (lambda: metrics.cmc(np.eye(2), [0, -1]), "column numbers"),
        (lambda: metrics.error_rate([1], [1, 2]), "one shape"),
    ],
)
def test_refuses_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
