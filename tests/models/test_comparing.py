import dataclasses

import numpy as np
import pytest

import fkjax
from fkjax.recognition import grouping
from fkjax.recognition.thresholds import CHANCES
from tests.nearest_mean import NearestMean
from tests.recognition.people import fitted, orl, portraits, probes, small, strangers


def test_vectors_have_unit_length_and_give_the_scores():
    model = fitted("default")
    vectors = fkjax.embed(model, probes())
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    expected = vectors @ model.fitted.discriminant.people.T
    np.testing.assert_allclose(fkjax.scores(model, probes()), expected, atol=1e-5)
    np.testing.assert_allclose(fkjax.embed(model, probes()[20]), vectors[20:21], atol=1e-5)
    assert fkjax.embed(model, []).shape == (0, vectors.shape[1])


def test_people_whom_it_never_saw_are_nearest_to_themselves_even_in_a_mirror():
    model, who = fitted("default"), np.arange(60) // 3
    vectors = fkjax.embed(model, strangers())
    nearest = (vectors @ vectors.T - 2 * np.eye(60)).argmax(1)
    assert np.mean(who[nearest] == who) > 0.9
    assert (vectors * fkjax.embed(model, strangers()[:, :, ::-1])).sum(1).mean() > 0.9


def test_compare_gives_each_pairs_cosine_and_nan_for_a_blank():
    model, first, second = small(), orl()[20:24, 0], orl()[20:24, 1].copy()
    cosines = fkjax.embed(model, first) @ fkjax.embed(model, second).T
    np.testing.assert_allclose(fkjax.compare(model, first[2], second).scores, cosines[2], atol=1e-5)
    second[3] = 9
    scores, same = fkjax.compare(model, first, second)
    np.testing.assert_allclose(scores, [*cosines.diagonal()[:3], np.nan], atol=1e-5)
    assert not same[3]
    with pytest.raises(ValueError, match="images has 4 and others 2"):
        fkjax.compare(model, first, second[:2])


def test_cluster_numbers_people_as_they_appear_and_sets_a_blank_aside():
    images = orl()[[30, 20, 30, 0, 20], 0].copy()
    images[3] = 0
    strict = dataclasses.replace(small().thresholds, pairs=(0.9,) * len(CHANCES))
    assert fkjax.cluster(dataclasses.replace(small(), thresholds=strict), images).tolist() == [
        0,
        1,
        0,
        -1,
        1,
    ]
    assert fkjax.cluster(small(), images[3:4]).tolist() == [-1]
    assert fkjax.cluster(small(), []).shape == (0,)


def test_groups_are_found_among_more_vectors_than_one_block(rng):
    who = np.r_[0:7, rng.integers(0, 7, 300)]
    vectors = np.eye(7, 40)[who] + 0.06 * rng.normal(size=(307, 40))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    np.testing.assert_array_equal(grouping.groups(vectors, 0.5), who)


def test_refuses_too_many_images_and_a_model_without_a_metric(monkeypatch):
    monkeypatch.setattr(grouping, "MAX_IMAGES", 3)
    for images in (probes()[:4], iter(probes()[:4])):
        with pytest.raises(ValueError, match="limit of 3"):
            fkjax.cluster(small(), images)
    images, who = portraits(range(3))
    model = fkjax.fit(images, who, recipe=NearestMean())
    for ask in (fkjax.embed, fkjax.cluster, lambda own, x: fkjax.compare(own, x, x)):
        with pytest.raises(ValueError, match="has no metric"):
            ask(model, images)
