"""The learned metric against its formula, written with full matrices in float64."""

import numpy as np
import pytest

from fkjax.kernels.face_kernel import Terms
from fkjax.recognition import metric
from fkjax.recognition.copies import Jitter
from fkjax.recognition.faces import Faces
from fkjax.recognition.features import Features, TrainingSet
from fkjax.recognition.maps import Given
from fkjax.recognition.metric import Metric
from fkjax.recognition.parts import Part, groups
from fkjax.subspaces import metric as formula

PLAIN = Terms(np.zeros((1, 2), np.int32), *np.ones((2, 1), np.float32))


def problem(people, dims):
    """Returns vectors, their labels and their gaps. Some people have one image, and one has 12."""
    rng = np.random.default_rng(0)
    labels = rng.permutation(np.repeat(range(people), [12, *(1 + np.arange(people - 1) % 4)]))
    scales = 3 / (1 + np.arange(dims))
    vectors = 2 + rng.normal(size=(people, dims))[labels] * scales
    vectors += rng.normal(size=vectors.shape) * np.roll(scales, 3)
    return vectors, labels, rng.normal(size=vectors.shape) * np.roll(scales, 5)


def learn(rule, vectors, labels, gaps, folds=()):
    maps, gaps = (np.float32(rows)[:, None, None] for rows in (vectors, gaps))
    faces, part = Faces(np.zeros((len(maps), 1, 1, 1)), {"v": maps}), Part(Given("v"), whole=1)
    features, poses = Features.unlearned((part.map,), faces), np.zeros((len(maps), 4))
    training = TrainingSet(features, faces, poses, (maps[:, None],), labels, (gaps,))
    return metric.learn(rule, training, PLAIN, groups([part]), Jitter(), folds)[0]


def scatters(vectors, labels, gaps):
    """Returns the centre, the scatters within and between classes, and the variance."""
    sizes = np.bincount(labels)
    means = np.stack([vectors[labels == person].mean(0) for person in range(len(sizes))])
    trust, counts = sizes / (sizes + metric._NOISE), np.minimum(1, metric._MOST / sizes[labels])
    centre, spread = np.average(means, 0, trust), vectors - means[labels]
    between = (means - centre).T * trust @ (means - centre)
    within = spread.T * counts @ spread
    variance = np.trace(between) / trust.sum() + np.trace(within) / counts[sizes[labels] > 1].sum()
    return centre, within + metric._GAP_WEIGHT * gaps.T * counts @ gaps, between, variance


def products(vectors, labels, gaps, ridge, axes=None):
    """Returns the metric's products of all the vectors. Off the `axes`, scatters are even."""
    centre, within, between, variance = scatters(vectors, labels, gaps)
    classes, identity = labels.max() + 1, np.eye(len(centre))
    if axes is not None:
        on, off = axes @ axes.T, identity - axes @ axes.T
        within, between = (
            on @ own @ on + off * np.trace(off @ own) / np.trace(off) for own in (within, between)
        )
    ridge *= (len(labels) / 100) ** 0.5 * max(1, metric._FEW / len(centre))
    within = within + ridge * variance * identity
    a = classes / formula._NEUTRAL
    c = np.trace(np.linalg.solve(within, between)) * (1 / classes + 1 / formula._DIMENSIONS)
    matrix = a * np.linalg.inv(within) + (1 - a) * np.linalg.inv(within + between / c)
    return (vectors - centre) @ matrix @ (vectors - centre).T


def gram(vectors, projection):
    points = np.float64(formula.transform(np.float32(vectors), projection))
    return points @ points.T


def assert_proportional(ours, expected):
    np.testing.assert_allclose(*(x / x.diagonal().mean() for x in (ours, expected)), atol=1e-4)


@pytest.mark.parametrize(("people", "dims"), [(20, 24), (400, 24), (20, 300)])
def test_with_enough_axes_it_is_the_formula(people, dims):
    data = problem(people, dims)
    learned = learn(Metric(ridge=0.03), *data)
    assert learned.projection.axes.shape == (dims, min(dims, 256))
    assert_proportional(gram(data[0], learned.projection), products(*data, 0.03))


@pytest.mark.parametrize("people", [20, 400])
def test_with_few_axes_it_keeps_the_leading_ones_and_evens_out_the_rest(people):
    data = problem(people, 24)
    projection = learn(Metric(ridge=0.03, rank=12), *data).projection
    axes, total = np.float64(projection.axes), sum(scatters(*data)[1:3])
    np.testing.assert_allclose(axes.T @ axes, np.eye(12), atol=1e-5)
    assert np.trace(axes.T @ total @ axes) > 0.97 * np.linalg.eigvalsh(total)[-12:].sum()
    assert_proportional(gram(data[0], projection), products(*data, 0.03, axes))


@pytest.mark.parametrize("rank", [12, 24])
def test_a_fold_has_the_metric_of_the_other_people_on_the_same_axes_and_ridge(rank):
    vectors, labels, gaps = problem(20, 24)
    fold = np.arange(20) % 4 == 0
    learned, stay = learn(Metric(0.03, rank), vectors, labels, gaps, [fold]), ~fold[labels]
    rest = vectors[stay], np.unique(labels[stay], return_inverse=True)[1], gaps[stay]
    ridge = 0.03 * scatters(vectors, labels, gaps)[3] / scatters(*rest)[3]
    ridge *= (len(labels) / stay.sum()) ** 0.5
    axes = np.float64(learned.projection.axes) if rank < 24 else None
    assert_proportional(gram(rest[0], learned.others[0]), products(*rest, ridge, axes))


def test_a_copy_teaches_only_what_its_image_did_not_show(rng):
    own, extra = np.float32(rng.normal(size=(2, 3, 2, 2, 5)))
    own[0] = 0
    (novel,) = metric._novel(((0.4 * own + extra,), (own,)))
    np.testing.assert_allclose((novel * own).sum(3), 0, atol=1e-5)
    np.testing.assert_allclose(novel, metric._novel(((extra,), (own,)))[0], atol=1e-5)
    np.testing.assert_array_equal(novel[0], extra[0])


@pytest.mark.parametrize("fields", [{"rank": 0}, {"rank": 2.5}, {"ridge": -0.1}, {"ridge": np.nan}])
def test_refuses_impossible_settings(fields):
    with pytest.raises(ValueError, match=f"{next(iter(fields))} must be"):
        Metric(**fields)
