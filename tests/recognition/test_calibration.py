"""Thresholds and doubts, from made-up scores whose true distribution is known."""

import numpy as np
import pytest
from numpy.random import default_rng
from scipy.stats import norm, t

from fkjax.recognition import calibration, suspects
from fkjax.recognition.calibration import Prior, calibrate, cautious, people_folds
from fkjax.recognition.recipe import HeldOut
from fkjax.recognition.suspects import Doubts
from fkjax.recognition.thresholds import probe_scales

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

DIMS = 350  # Strangers' cosines then spread as the prior expects.
NORMAL = norm()
WHO = np.repeat(np.arange(40), 5)


def held_out(scores, labels):
    rows = [np.flatnonzero(fold[labels]) for fold in people_folds(labels)]
    return [
        HeldOut(own, np.where(fold[None], -np.inf, scores[own]).astype(np.float32))
        for own, fold in zip(rows, people_folds(labels), strict=True)
    ]


def unit(rows):
    return np.float32(rows / np.linalg.norm(rows, axis=1, keepdims=True))


def faces(rng, who):
    """Returns unit vectors. Two of one person have a cosine of about 0.3."""
    centres = rng.normal(size=(who.max() + 1, DIMS))
    return unit(centres[who] + 1.5 * rng.normal(size=(len(who), DIMS)))


def templates(vectors, labels):
    return unit(np.eye(labels.max() + 1)[labels].T @ vectors)


def under_a_metric(vectors, labels, rate=0.01):
    folds = held_out(vectors @ templates(vectors, labels).T, labels)
    folds = [fold._replace(vectors=vectors[fold.rows]) for fold in folds]
    return calibrate(folds, labels, rate, Prior(1.0, int(labels.max()) + 1))


def true_rates(limits, strangers):
    """Returns each person's chance to accept a stranger's score, in `identify` and in `verify`."""
    zero, one = limits.levelled(np.outer([0.0, 1.0], np.ones(len(limits.scales))))
    least = (np.array([[limits.identify], [limits.verify]]) - zero) / (one - zero)
    return strangers.sf(least)


@pytest.mark.parametrize("rate", [0.1, 0.01, 0.001])
@pytest.mark.parametrize("classes", [40, 200])
@pytest.mark.parametrize("strangers", [t(18), NORMAL], ids=["as faces", "normal"])
def test_the_true_rate_is_near_the_one_asked_for(rng, strangers, classes, rate):
    labels, rates = np.repeat(np.arange(classes), 3), []
    for _ in range(10):
        scores = strangers.rvs((len(labels), classes), rng)
        named, verified = true_rates(
            calibrate(held_out(scores, labels), labels, rate)[0], strangers
        )
        rates.append([1 - np.prod(1 - named), verified.mean()])
    named, verified = np.mean(rates, 0) / rate
    assert named < 1.6 and 0.2 < verified < 1.6
    assert named > (0.02 if strangers is NORMAL else 0.2)  # Faces' scores have a longer tail.


@pytest.mark.parametrize("sizes", [[3, 3], [45, 3], [1] * 3, [33] + [1] * 15, [3] * 50], ids=len)
def test_the_true_rate_under_a_metric_holds_for_any_shape(rng, sizes):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    vectors, strangers = faces(rng, labels), faces(rng, np.arange(4000))
    limits, found = under_a_metric(vectors, labels, 0.05)
    levels = limits.levelled(strangers @ templates(vectors, labels).T)
    assert 0 < np.mean(levels.max(1) > limits.identify) < 0.075
    assert 0.002 < np.mean(levels > limits.verify) < 0.075
    assert np.mean((strangers[::2] * strangers[1::2]).sum(1) > limits.compare) < 0.075
    assert not any(map(len, found))


def test_someone_who_draws_strangers_is_no_easier_to_pass_for(rng):
    means, spreads = np.r_[3, np.zeros(39)], np.r_[1, 1.5, np.ones(38)]
    limits, _ = calibrate(held_out(rng.normal(means, spreads, (200, 40)), WHO), WHO, 0.01)
    verified = true_rates(limits, norm(means, spreads))[1]
    assert verified[0] < 0.03 and verified.mean() < 0.015  # One threshold would give it 60%.
    assert verified[1] < 0.7 * norm.sf(limits.verify, 0, 1.5)


def test_one_person_with_many_images_does_not_set_the_threshold(rng):
    labels = np.r_[np.repeat(np.arange(20), 3), np.full(500, 20)]
    scores = rng.normal(size=(len(labels), 21))
    scores[labels == 20] -= 9  # A face that resembles nobody.
    limits, _ = calibrate(held_out(scores, labels), labels, 0.01)
    assert 0.001 < true_rates(limits, NORMAL)[1].mean() < 0.02


@pytest.mark.parametrize("classes", range(2, 12))
def test_folds_hold_each_person_out_once_and_leave_two(classes):
    folds = people_folds(np.arange(classes))
    assert (np.sum(folds, 0) == (classes > 2)).all()
    assert all((~fold).sum() >= 2 for fold in folds)


def without_a_metric(vectors, labels):
    return calibrate(held_out(vectors @ templates(vectors, labels).T, labels), labels, 0.01)


@pytest.mark.parametrize("calibrated", [under_a_metric, without_a_metric])
def test_wrong_labels_are_found_and_move_no_threshold(rng, calibrated):
    vectors, wrong, labels = faces(rng, WHO), np.arange(10) * 20, WHO.copy()
    labels[wrong] += 1
    (clean, none), (limits, found) = calibrated(vectors, WHO), calibrated(vectors, labels)
    assert not any(map(len, none)) and not len(found.twins)
    assert (limits.identify, limits.verify) == pytest.approx((clean.identify, clean.verify), 0.07)
    assert np.isin(wrong, found.images).mean() >= 0.8
    assert len(np.setdiff1d(found.images, wrong)) <= 1
    right = np.isin(found.images, wrong)
    np.testing.assert_array_equal(found.resembled[right], WHO[found.images[right]])


@pytest.mark.parametrize(
    ("calibrated", "twin"), [(under_a_metric, 4), (under_a_metric, 5), (without_a_metric, 5)]
)
def test_twins_are_found_and_move_no_threshold(calibrated, twin):
    people = WHO, np.where(twin == WHO, 0, WHO)  # People 0 and 4 share a fold.
    (clean, _), (limits, found) = (calibrated(faces(default_rng(0), who), WHO) for who in people)
    assert found.twins.tolist() == [[0, twin]] and not len(found.images)
    assert (limits.identify, limits.verify) == pytest.approx((clean.identify, clean.verify), 0.07)


def test_a_review_compares_each_image_with_its_persons_others(rng):
    labels = np.array([2, 0, 2, 3, 2, 0, 1])
    vectors, rows = faces(rng, labels), np.arange(6)
    scores = vectors[rows] @ templates(vectors, labels).T
    review = suspects.review(rows, labels, np.where([[0, 1, 0, 0]], scores, -np.inf), vectors[rows])
    for row in rows:
        others = vectors[(labels == labels[row]) & (np.arange(7) != row)].sum(0, keepdims=True)
        own = unit(others)[0] @ vectors[row] if others.any() else np.nan
        assert review.own[row] == pytest.approx(own, abs=1e-5, nan_ok=True)
    scores[rows, labels[rows]] = -np.inf
    np.testing.assert_allclose(review.best, scores.max(1), atol=1e-5)
    np.testing.assert_array_equal(review.resembled, scores.argmax(1))


def test_doubts_follow_their_rows_and_classes():
    doubts = Doubts(np.array([0, 2, 3]), np.array([1, 2, 0]), np.array([[0, 1], [0, 2]]))
    moved = doubts.renumbered(np.array([0, -1, 1, -1]), np.array([0, -1, 1]))
    assert [own.tolist() for own in moved] == [[1], [1], [[0, 1]]]
    both = moved | Doubts(np.array([1, 0]), np.array([0, 1]), np.array([[1, 0]]))
    assert [own.tolist() for own in both] == [[0, 1], [1, 1], [[0, 1]]]


def test_a_probe_near_many_people_needs_more_and_one_near_nobody_little_less():
    scores = np.array([[0.9] + [0.1] * 999, [0.9] + [0.2] * 998 + [np.nan], [0.0] * 1000])
    np.testing.assert_allclose(probe_scales(scores, 0.01, 1000)[:, 0], [1, 2, 0.8**0.5], 1e-3)
    np.testing.assert_allclose(probe_scales(scores[:, :2], 0.01, 2), 1, 1e-2)


@pytest.mark.parametrize("people", [2, 3, 4, 9, 20])
@pytest.mark.parametrize("shots", [1, 2])
@pytest.mark.parametrize("value", [0.0, DIMS**-0.5], ids=["blank", "identical"])
def test_images_that_are_all_alike_give_finite_thresholds(people, shots, value):
    labels = np.repeat(np.arange(people), shots)
    vectors = np.full((len(labels), DIMS), value, np.float32)
    folds = held_out(vectors @ vectors[::shots].T, labels)
    folds = [fold._replace(vectors=vectors[fold.rows]) for fold in folds]
    limits, _ = calibrate(folds, labels, 0.01, Prior(1.0, people))
    assert np.isfinite([*limits.curve, *limits.pairs, *limits.scales, limits.variance]).all()
    assert np.isfinite(limits.levelled(vectors @ vectors[::shots].T)).all()


def test_a_cautious_threshold_refuses_a_tie_with_the_best_stranger():
    labels = np.arange(4)
    for best in np.arange(60, 99, dtype=np.float32) / 99:
        limits = cautious(np.eye(4), labels, 0.01, np.array([0, 0, 0, best + 0.2], np.float32))
        tie = np.full((1, 4), best + 0.2, np.float32)
        assert not (limits.levelled(tie) > limits.identify).any()
        assert (limits.levelled(tie + 1e-6) > limits.identify).all()


@pytest.mark.parametrize(("sizes", "lopsided"), [([1, 3], False), ([1, 4], True), ([9, 9], False)])
def test_few_people_without_a_metric_must_not_be_lopsided(sizes, lopsided):
    labels = np.repeat([0, 1], sizes)
    limits = cautious(np.eye(2)[labels], labels, 0.01, np.zeros(1))
    assert calibration.is_lopsided(labels) == lopsided == np.isinf(limits.identify)
