import dataclasses
import pickle

import jax
import numpy as np
import pytest

import fkjax
from fkjax.models import learning
from fkjax.recognition.thresholds import CHANCES, Thresholds
from tests.nearest_mean import NearestMean
from tests.recognition.people import (
    LABELS,
    PEOPLE,
    RECIPES,
    TRUTH,
    error,
    fitted,
    orl,
    portraits,
    probes,
    training,
)

IMAGES, WHO = portraits([0, 1, 2])


def quick(images=IMAGES, labels=WHO, **options):
    return fkjax.fit(images, labels, **{"recipe": NearestMean()} | options)


@pytest.mark.parametrize(
    "names",
    [
        ["Zoë", "007", " 7 "],
        ["", "None", "nan"],
        [999_999_999_999_999_999, 999_999_999_999_999_998, -1],
        [2**64 - 1, 2**64 - 2, 0],
        [2.5, 1.0, -3.0],
    ],
    ids=str,
)
@pytest.mark.parametrize(
    "form", [list, lambda labels: np.array(labels, object)], ids=["list", "array"]
)
def test_labels_come_back_exactly_as_given(names, form):
    labels = [names[person] for person in WHO]
    model = fkjax.enroll(quick(IMAGES[:4], form(labels[:4])), IMAGES[4:], form(labels[4:]))
    limits = Thresholds(0.01, 3, (0.9,) * len(CHANCES), None, (0.0,) * 3, (1.0,) * 3)
    model = dataclasses.replace(model, thresholds=limits)
    for answer in (fkjax.predict(model, IMAGES), fkjax.identify(model, IMAGES)):
        assert repr(answer.tolist()) == repr(labels)
    assert fkjax.verify(model, IMAGES, form(labels)).all()
    assert fkjax.remove(model, names[1]).classes.tolist() == sorted(names[::2])


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a", "a", 1, 1, 2, 2], "mixes text"),
        (["a", "a", "b", "b", None, None], "mixes text"),
        ([0, 0, 1, 1, None, None], "strings or 64-bit integers"),
        ([0, 0, 1, 1, np.nan, np.nan], "NaN"),
        ([0.5, 0.5, 10**17, 10**17, 10**17 + 1, 10**17 + 1], "cannot be kept exactly"),
        ([-1, -1, 2**63, 2**63, 2**63 + 1, 2**63 + 1], "cannot be kept exactly"),
        ([0, 0, 1, 1, 10**30, 10**30], "strings or 64-bit integers"),
        ([0, 0, 1], "one label for each of 6 images"),
        (np.eye(6), "one label for each of 6 images"),
        (["a"] * 6, "at least two people"),
    ],
)
def test_refuses_labels_that_it_cannot_keep(labels, message):
    with pytest.raises(ValueError, match=message):
        quick(labels=labels)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"images": "."}, "load_dataset reads folders"),
        ({"images": np.array(1.0)}, "array or a list"),
        ({"images": dict(enumerate(IMAGES))}, "array or a list"),
        ({"images": [], "labels": []}, "at least two people"),
        ({"false_accept_rate": 1}, "between 0 and 1"),
        ({"recipe": "mrfk"}, r"fkjax.recipes.mrfk\(\)"),
        ({"recipe": fkjax.recipes.mrfk}, r"fkjax.recipes.mrfk\(\)"),
        ({"embeddings": np.ones((6, 4))}, "cannot use embeddings"),
    ],
)
def test_refuses_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        quick(**options)


def test_refuses_a_gallery_past_the_limit_before_reading_an_image():
    count = learning.MAX_TEACHERS + 1
    with pytest.raises(ValueError, match="past the limit"):
        quick([None] * count, np.arange(count) % 2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda model: fkjax.enroll(model, IMAGES[:1], ["ann"]), "mixes text"),
        (lambda model: fkjax.enroll(model, [], []), "nobody to add"),
        (lambda model: fkjax.enroll(model, IMAGES[:1], [5], embeddings=[[1]]), "images alone"),
        (lambda model: fkjax.remove(model, ["1"]), "does not know '1'"),
        (lambda model: fkjax.remove(model, [1, "2"]), "does not know '2'"),
        (lambda model: fkjax.remove(model, [[0], [1]]), "a label or a list"),
        (lambda model: fkjax.remove(model, {0, 1}), "at least two people"),
    ],
)
def test_refuses_bad_changes(change, message):
    with pytest.raises(ValueError, match=message):
        change(quick())


def test_the_model_does_not_follow_later_changes_to_the_callers_arrays():
    images, labels = IMAGES.copy(), WHO.copy()
    model = quick(images, labels)
    images[:], labels[:] = 0, 0
    np.testing.assert_array_equal(model.gallery.faces.images, quick().gallery.faces.images)
    np.testing.assert_array_equal(fkjax.predict(model, IMAGES), WHO)


def test_the_default_recognises_and_ignores_dtype_and_range():
    model = fkjax.fit(training() / 255 - 7, LABELS)
    assert model.recipe == RECIPES["default"] and error(model) < 0.06
    assert model.thresholds == fitted("default").thresholds
    scores = fkjax.scores(model, probes().astype(np.uint16) * 200)
    np.testing.assert_array_equal(scores, fkjax.scores(fitted("default"), probes()))


def awkward():
    first = np.unique(LABELS, return_index=True)[1]
    covered, blanks, shared = training(), training(), training()
    covered[:, :50], blanks[LABELS == 3], shared[LABELS == 4] = 0, 9, shared[LABELS == 5]
    return {
        "copies of one image each": training()[first[LABELS]],
        "a flat upper half": covered,
        "a blank person": blanks,
        "the same images under two names": shared,
        "all blank": training() * 0,
    }


@pytest.mark.parametrize("name", RECIPES)
def test_duplicates_and_flat_images_give_no_nan(name):
    for case, images in awkward().items():
        model = fkjax.fit(images, LABELS, recipe=RECIPES[name])
        assert np.isfinite(fkjax.scores(model, probes())).all(), case
        assert np.isfinite([model.thresholds.identify, model.thresholds.verify]).all(), case
        assert case == "all blank" or np.mean(fkjax.predict(model, images) == LABELS) > 0.85, case


def test_one_image_for_some_people_and_many_for_others():
    counts = [1] * 10 + [10, 10, 9]
    images = np.concatenate([orl()[person, :count] for person, count in enumerate(counts)])
    assert error(fkjax.fit(images, np.repeat(range(PEOPLE), counts))) < 0.35


def arrays_in(value):
    """Yields every array that a model can reach, its caches included."""
    if hasattr(value, "shape"):
        yield np.asarray(value)
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from arrays_in(item)
    elif dataclasses.is_dataclass(value):
        yield from arrays_in(vars(value))


@pytest.mark.parametrize("name", RECIPES)
def test_remove_keeps_nothing_of_the_person_and_enroll_undoes_it(name):
    model, gone = fitted(name), LABELS == 2
    scores = fkjax.scores(model, probes())
    without = fkjax.remove(model, 2)
    assert 2 not in without.classes and without.thresholds != model.thresholds
    assert np.mean(fkjax.predict(without, probes()) == TRUTH, where=TRUTH != 2) > 0.7
    for array in arrays_in(without):
        owner = array.base if isinstance(array.base, np.ndarray) else array
        assert not any(image.tobytes() in owner.tobytes() for image in training()[gone])

    # Had the person looked like anyone else, the result would be the same.
    images = np.where(gone[:, None, None], orl()[30, 0], training())
    gallery = type(model.gallery)(model.fitted.features.prepare(images, {}), model.gallery.labels)
    other = fkjax.remove(dataclasses.replace(model, gallery=gallery), 2)
    jax.tree.map(np.testing.assert_array_equal, other.fitted, without.fitted)

    again = fkjax.enroll(without, training()[gone], LABELS[gone])
    # A metric's windows are chosen again without them. Other recipes keep theirs.
    kept = fkjax.fit(training()[~gone], LABELS[~gone]) if model.recipe.has_metric else model
    for changed in (without, again):
        np.testing.assert_array_equal(changed.fitted.terms.corners, kept.fitted.terms.corners)
    if model.recipe.has_metric:
        jax.tree.map(np.testing.assert_array_equal, without.fitted, kept.fitted)
    assert np.mean(fkjax.predict(again, probes()) == scores.argmax(1)) > 0.9
    np.testing.assert_array_equal(fkjax.scores(model, probes()), scores)


def test_the_last_two_people_of_different_batches_can_still_be_told_apart():
    model = fkjax.remove(fitted("mrfk"), np.setdiff1d(range(PEOPLE), [3, 12]))
    theirs = np.isin(TRUTH, [3, 12])
    np.testing.assert_array_equal(fkjax.predict(model, probes()[theirs]), TRUTH[theirs])
    assert np.isfinite(model.thresholds.identify)


@pytest.mark.parametrize("name", RECIPES)
def test_a_model_that_has_answered_pickles_and_has_not_changed(name):
    model = fitted(name)
    before = pickle.dumps(model)
    answers = fkjax.identify(model, probes()), fkjax.scores(model, probes())
    fkjax.explain(model, probes()[0])
    assert pickle.dumps(model) == before
    copy = pickle.loads(before)
    np.testing.assert_array_equal(fkjax.identify(copy, probes()), answers[0])
    np.testing.assert_array_equal(fkjax.scores(copy, probes()), answers[1])
