import numpy as np
import pytest
from scipy.stats import rankdata
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier

from fkjax.modular import weights
from fkjax.modular.modules import Blocks, pixel_numbers
from fkjax.modular.voting import fit_committee
from tests.lowering import assert_portable

LABELS = np.repeat(np.arange(4), 4)
PIXELS = pixel_numbers(Blocks((16, 16)), (32, 32))


def waves(right=0.0):
    down, across = np.mgrid[:32, :32]
    return (2 + np.sin(down / 3) + np.sin((across - right) / 3)).astype("f")[None, :, :, None]


@pytest.fixture
def train(rng):
    people = rng.normal(size=(4, 32, 32, 1))[LABELS] * np.linspace(0, 0.05, 32)[:, None, None]
    return (waves() + people + 0.1 * rng.normal(size=people.shape)).astype("f")


@pytest.fixture
def committee(train):
    return fit_committee(train, LABELS, PIXELS, method="pca", components=5, classes=4)


def test_importance_is_the_rank_in_leave_one_out_accuracy(train, committee):
    votes = [
        cross_val_predict(
            KNeighborsClassifier(2), x, LABELS, cv=LeaveOneOut(), method="predict_proba"
        )
        for x in np.asarray(committee.voters.points)
    ]
    accuracy = np.array(votes)[:, np.arange(16), LABELS].mean(1)
    np.testing.assert_allclose(weights.leave_one_out_accuracy(committee, neighbours=2), accuracy)
    model = weights.fit_face_model(committee, train, neighbours=2)
    np.testing.assert_allclose(model.importance, rankdata(accuracy, "max") / 4)


def test_the_usual_flow_halves_a_weight():
    model = weights.FaceModel(waves()[0, ..., 0], np.full(4, 0.3, "f"), np.ones(4, "f"))
    probes = np.concatenate([waves(0), waves(0.3), waves(0.6)])
    found = weights.adaptive_weights(model, probes, PIXELS)
    np.testing.assert_allclose(found, np.tile([1, 1 / 2, 1 / 5], (4, 1)), atol=0.04)


def test_a_covered_module_loses_its_weight(train, committee):
    model = weights.fit_face_model(committee, train, neighbours=2)
    probes = np.stack([train[0], train[0]])
    probes[1, 20:, 20:] = 0
    clean, covered = weights.adaptive_weights(model, probes, PIXELS).T
    assert covered[3] < 0.01 * clean[3]
    assert covered[0] > 0.9 * clean[0]


def test_portable(train, committee):
    def weigh(maps):
        return weights.adaptive_weights(weights.fit_face_model(committee, maps), maps, PIXELS)

    assert_portable(weigh, train)
