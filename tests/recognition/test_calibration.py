import numpy as np
import pytest
from scipy.stats import norm

import fkjax
from fkjax.recognition import calibration
from tests.recognition.people import orl


@pytest.mark.parametrize("rate", [0.1, 0.01, 0.001])
@pytest.mark.parametrize("classes", [40, 200])
def test_the_true_rate_on_normal_scores_is_near_the_one_asked_for(rng, classes, rate):
    labels = np.repeat(np.arange(classes), 3)
    rates = []
    for _ in range(20):
        strangers = [
            np.where(fold, -np.inf, rng.normal(size=(fold[labels].sum(), classes)))
            for fold in calibration.people_folds(labels)
        ]
        limits = calibration.calibrate(strangers, rate)
        rates.append([1 - norm.cdf(limits.identify) ** classes, norm.sf(limits.verify)])
    assert (np.mean(rates, 0) < 1.6 * rate).all() and (np.mean(rates, 0) > rate / 5).all()


@pytest.mark.parametrize("classes", range(2, 12))
def test_folds_hold_each_person_out_once_and_leave_two(classes):
    folds = calibration.people_folds(np.arange(classes))
    assert (np.sum(folds, 0) == (classes > 2)).all()
    assert all((~fold).sum() >= 2 for fold in folds)


def test_the_default_on_orl_refuses_strangers_and_knows_its_people():
    labels = np.arange(30)
    model = fkjax.fit(orl()[:30, :3].reshape(-1, 88, 72), np.repeat(labels, 3))
    strangers = fkjax.identify(model, orl()[30:].reshape(-1, 88, 72))
    known = fkjax.identify(model, orl()[:30, 3:].reshape(-1, 88, 72))
    assert not model.thresholds.note
    assert sum(answer is not None for answer in strangers) <= 2
    assert np.mean(known == np.repeat(labels, 7)) > 0.8


def test_one_person_with_many_images_does_not_set_the_threshold(rng):
    labels = np.r_[np.repeat(np.arange(20), 3), np.full(500, 20)]
    folds, scores = calibration.people_folds(labels), rng.normal(size=(len(labels), 21))
    scores[labels == 20] -= 9  # A face that resembles nobody.
    strangers = [np.where(fold, -np.inf, scores[fold[labels]]) for fold in folds]
    evened = calibration.evened(strangers, folds, labels)
    assert sum(map(len, evened)) == 66
    assert norm.sf(calibration.calibrate(evened, 0.01).verify) < 0.02
