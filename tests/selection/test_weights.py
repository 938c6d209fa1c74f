import numpy as np
import pytest
from scipy.optimize import minimize, nnls
from scipy.special import log_softmax, softmax

from fkjax.selection.weights import (
    alignment_weights,
    cosine_weights,
    covering_weights,
    held_out_loss,
    held_out_weights,
)

CLASSES = 8
LABELS = np.arange(24) % CLASSES


def kernels(rng, signals):
    """Gaussian kernels of points whose class shows as strongly as each of `signals`."""
    result = []
    for signal in signals:
        x = signal * rng.normal(size=(CLASSES, 10))[LABELS] + rng.normal(size=(24, 10))
        distances = ((x[:, None] - x[None]) ** 2).sum(2)
        result.append(np.exp(-distances / distances.mean()))
    return np.stack(result)


@pytest.mark.parametrize("seed", range(8))
def test_alignment_weights_match_nnls(seed):
    rng = np.random.default_rng(seed)
    stack = kernels(rng, rng.uniform(0, 1, 9) ** 2)
    stack[-1] = 0.6 * stack[0] + 0.3 * stack[1] + 0.1 * stack[-1]  # Nearly dependent.
    centring, off = np.eye(24) - 1 / 24, ~np.eye(24, dtype=bool)
    target = (centring @ (LABELS[:, None] == LABELS) @ centring)[off]
    expected = nnls((centring @ stack @ centring)[:, off].T, target)[0]
    ours = alignment_weights(stack, LABELS, classes=CLASSES)
    np.testing.assert_allclose(ours, expected / expected.sum(), atol=1e-3)


def test_held_out_weights_minimise_the_loss_of_refitting_without_each_image(rng):
    stack, targets = kernels(rng, [0.9, 0.5, 0.0]), np.eye(CLASSES)[LABELS]
    spreads = 1 - stack.mean((1, 2))

    def loss(parameters):
        kernel, total = np.tensordot(softmax(parameters[:3]) / spreads, stack, 1), 0
        for image, rest in enumerate(~np.eye(24, dtype=bool)):
            fitted = np.linalg.solve(kernel[rest][:, rest] + 0.05 * np.eye(23), targets[rest])
            total -= log_softmax(np.exp(parameters[3]) * kernel[image, rest] @ fitted)[
                LABELS[image]
            ]
        return total + parameters[:3] @ parameters[:3] / 2

    expected = softmax(minimize(loss, [0, 0, 0, 2]).x[:3]) / spreads
    ours = held_out_weights(stack, LABELS, classes=CLASSES, prior=1.0, steps=300)
    np.testing.assert_allclose(ours, expected / expected.sum(), atol=2e-3)
    assert ours[0] > 2 * ours[2]


@pytest.mark.parametrize("labels", [np.arange(24), np.arange(24) // 2], ids=["lone", "copies"])
def test_lone_images_and_copies_teach_nothing(rng, labels):
    stack = kernels(rng, [0.9, 0.0])[:, labels][:, :, labels]
    start = 1 / (1 - stack.mean((1, 2)))
    ours = held_out_weights(stack, labels, classes=24)
    np.testing.assert_allclose(ours, start / start.sum(), atol=1e-4)


def test_held_out_loss_is_that_of_refitting_without_each_image_that_is_not_alone(rng):
    labels, (kernel,) = np.r_[CLASSES, LABELS[1:]], kernels(rng, [0.9])
    centring, targets = np.eye(24) - 1 / 24, np.eye(CLASSES + 1)[labels]
    centred = centring @ kernel @ centring
    own, predictions = centred / centred.diagonal().mean() + 1, []
    for image, rest in enumerate(~np.eye(24, dtype=bool)):
        fitted = np.linalg.solve(own[rest][:, rest] + 0.2 * np.eye(23), targets[rest])
        predictions.append(own[image, rest] @ fitted)
    logits = predictions / np.std(predictions)
    losses = [-(log_softmax(t * logits, 1) * targets)[1:].sum() for t in np.geomspace(0.5, 4, 7)]
    padded = np.pad(7 * kernel + 3, (0, 1), constant_values=9)
    ours = held_out_loss(padded, np.r_[labels, -1], classes=CLASSES + 1)
    assert ours == pytest.approx(min(losses), rel=1e-4)


def whitened_cosines(points, labels, known, ridge):
    """Works on the points themselves, where `cosine_weights` has only their kernel."""
    points = points - points[known].mean(0)
    points /= np.sqrt((points**2).sum(1).mean())
    means = np.stack([points[known & (labels == own)].mean(0) for own in range(CLASSES)])
    spread = (points - means[labels])[known]
    metric = np.linalg.inv(spread.T @ spread + ridge * np.eye(points.shape[1]))
    lengths = [np.sqrt(((x @ metric) * x).sum(1)) for x in (points, means)]
    return points @ metric @ means.T / np.outer(*lengths)


def test_cosine_weights_minimise_the_loss_of_whitening_without_each_turn(rng):
    turns, shares, ridges = np.arange(24) // CLASSES, np.array([0.2, 0.3, 0.5]), [0.3, 1.0, 3.0]
    noise, centres = rng.normal(size=(3, 24, 10)), rng.normal(size=(3, CLASSES, 10))
    blocks = 5 + noise + np.array([1.2, 0.7, 0.0])[:, None, None] * centres[:, LABELS]
    cosines = np.zeros((3, 24, CLASSES))
    for at, turn in np.ndindex(3, 3):
        found = whitened_cosines(blocks[at], LABELS, turns != turn, ridges[at])
        cosines[at, turns == turn] = found[turns == turn]

    def loss(parameters):
        weights = softmax(parameters[:3] + np.log(shares))
        logits = log_softmax(np.exp(parameters[3]) * np.tensordot(weights, cosines, 1), 1)
        return 4 * parameters[:3] @ parameters[:3] - logits[np.arange(24), LABELS].sum()

    expected = softmax(minimize(loss, [0, 0, 0, 2]).x[:3] + np.log(shares))
    options = {"classes": CLASSES, "shares": shares, "ridges": np.array(ridges)}
    ours = cosine_weights(blocks @ blocks.mT, LABELS, turns, **options)
    np.testing.assert_allclose(ours, expected, atol=2e-3)
    assert ours[0] > 1.5 * shares[0] and ours[2] < shares[2] / 1.5
    lone = cosine_weights(blocks @ blocks.mT, np.arange(24), 0 * turns, **options | {"classes": 24})
    np.testing.assert_allclose(lone, shares, atol=1e-5)


def test_covering_weights_minimise_the_divergence_and_copies_share_theirs(rng):
    masks, target = np.zeros((5, 4, 6)), rng.uniform(0.5, 1, (4, 6)) + np.tri(4, 6, 1)
    masks[0], masks[1, 1:, :3], masks[2, 2:, 2:5], masks[3, :2, 3:] = 1, 1, 1, 1

    def divergence(weights):
        total = np.tensordot(weights, masks, 1)
        return np.sum(target * np.log(target / total) - target + total)

    best = minimize(divergence, np.ones(5), bounds=[(1e-9, None)] * 5)
    ours = np.float64(covering_weights(masks, target))
    assert ours.min() >= 0 and ours[4] == 0 and divergence(ours) < 1.02 * best.fun
    masks[4] = masks[1]
    shared = np.float64(covering_weights(masks, target))
    assert shared[1] == shared[4] == pytest.approx(ours[1] / 2, rel=0.05)
