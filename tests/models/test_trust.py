"""A model's thresholds and doubts, as it is fitted, changed and saved."""

import functools

import jax
import numpy as np
import pytest

import fkjax
from fkjax.models import doubts, programs
from fkjax.models.matching import match
from tests.nearest_mean import NearestMean
from tests.recognition.people import (
    LABELS,
    SMALL,
    TRUTH,
    fitted,
    orl,
    portraits,
    probes,
    small,
    strangers,
    training,
)
from tests.scenes import faces, scene

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

fit = functools.partial(fkjax.fit, recipe=SMALL)
BACKGROUND = 100 + np.arange(60) // 3


def flat(images):
    return images.reshape(-1, 88, 72)


def named(model, images):
    return np.mean(match(model, images).named >= 0)


def listed(model):
    """Returns the suspects' rows with whom they resemble, and the twins, by name."""
    images, resembled, twins = model.doubts
    pairs = zip(images.tolist(), model.classes[resembled].tolist(), strict=True)
    return dict(pairs), model.classes[twins].tolist()


@functools.cache
def mislabelled():
    """Person 5's image 21 is filed under 6, and person 2 is also called 30."""
    images = np.concatenate([portraits(range(20), range(4))[0], portraits([2], range(4, 8))[0]])
    labels = np.r_[np.arange(80) // 4, [30] * 4]
    labels[21] = 6
    return fit(images, labels), labels


def test_the_default_on_orl_refuses_strangers_and_knows_its_people():
    labels, others, known = np.arange(30), [], []
    for turn in range(4):  # Ten strangers are too few: one of them may resemble someone.
        people = np.roll(orl(), 10 * turn, 0)
        model = fkjax.fit(flat(people[:30, :3]), np.repeat(labels, 3))
        known.append(fkjax.identify(model, flat(people[:30, 3:])) == np.repeat(labels, 7))
        others.append(named(model, flat(people[30:])))
        assert listed(model) == ({}, [])
    assert np.mean(others) <= 0.02 and max(others) <= 0.05 and np.mean(known) > 0.88


@pytest.mark.parametrize(("rows", "level"), [(np.s_[53:85], 210), (np.s_[33:47], 15)], ids=str)
def test_the_default_names_most_people_in_a_mask_or_sunglasses(rows, level):
    known, others = probes().copy(), strangers().copy()
    known[:, rows, 9:63] = others[:, rows, 9:63] = level
    assert np.mean(fkjax.identify(fitted("default"), known) == TRUTH) >= 0.5
    assert named(fitted("default"), others) < 0.05


def test_a_lopsided_gallery_names_its_people_and_few_strangers():
    sizes = np.array([8] * 3 + [6] + [1] * 9)  # As many images as in `training`.
    taken, labels = np.arange(10)[None] < sizes[:, None], np.repeat(np.arange(13), sizes)
    model = fkjax.fit(orl()[:13][taken], labels)
    known = (fkjax.identify(model, flat(orl()[:13, 8:])) == np.arange(26) // 2).reshape(13, 2)
    assert named(model, flat(orl()[13:])) <= 0.015
    assert known[:4].mean() > 0.8 and known[4:].mean() >= 0.5


@pytest.mark.parametrize("sizes", [[8, 1], [3, 3]], ids=str)
def test_two_people_keep_strangers_out_under_a_metric_of_few_dimensions(sizes):
    taken, others, known = np.arange(10)[None] < np.c_[sizes], [], []
    for turn in range(8):
        people = np.roll(orl(), -5 * turn, 0)
        model = fit(people[:2][taken], np.repeat([0, 1], sizes))
        others.append(named(model, flat(people[2:, :3])))
        known.append(fkjax.identify(model, people[0, 8:]) == 0)
    assert np.mean(others) <= 0.015 and np.mean(known) >= 0.5


@pytest.mark.parametrize("alone", [False, True])
def test_a_background_calibrates_one_person(alone):
    model = fit(
        orl()[1, :3], [0] * 3, background=(strangers(), BACKGROUND), gallery_teaches=not alone
    )
    assert named(model, orl()[1, 3:]) > 0.8 and named(model, flat(orl()[2:20])) < 0.03
    assert listed(model) == ({}, [])


@pytest.mark.parametrize(
    ("recipe", "people"), [(SMALL, 13), (NearestMean(), 13), (NearestMean(), 20)]
)
def test_another_rate_answers_as_a_fit_at_that_rate(recipe, people):
    images, labels, others = flat(orl()[:people, :3]), np.arange(3 * people) // 3, flat(orl()[:, 5])
    model, loose = (fit(images, labels, recipe=recipe, false_accept_rate=r) for r in (0.01, 0.2))
    assert model.thresholds.at(0.2) == loose.thresholds
    answers = [match(model, others, false_accept_rate=r) for r in (1e-6, 0.01, 0.05, 0.2, 0.9)]
    for field in ("identified", "verified"):
        passed = np.array([getattr(answer, field) for answer in answers], int)
        np.testing.assert_array_equal(passed[3], getattr(match(loose, others), field))
        assert (np.diff(passed, axis=0) >= 0).all() and passed[0].sum() < passed[3].sum()
    for ask, more in ((fkjax.identify, ()), (fkjax.verify, (0,))):
        own = ask(model, others, *more, false_accept_rate=0.2)
        np.testing.assert_array_equal(own, ask(loose, others, *more))


@pytest.mark.parametrize("rate", [0, 1, -0.1, np.nan])
def test_refuses_what_is_no_rate(rate):
    with pytest.raises(ValueError, match="between 0 and 1"):
        fkjax.identify(small(), probes()[:1], false_accept_rate=rate)


def test_few_lopsided_people_without_a_metric_are_only_ranked():
    images, labels = portraits([0, 0, 0, 0, 1])
    model = fit(images, labels, recipe=NearestMean())
    np.testing.assert_array_equal(fkjax.predict(model, images), labels)
    with pytest.raises(ValueError, match="cannot tell strangers apart"):
        fkjax.identify(model, images)


def test_fit_finds_a_wrong_label_and_twins_and_changes_neither():
    model, labels = mislabelled()
    assert listed(model) == ({21: 5}, [[2, 30]]) and model.suspects.tolist() == [21]
    np.testing.assert_array_equal(model.classes[model.gallery.labels], labels)
    assert doubts.messages(model) == [
        "2 and 30 look like one person",
        "The model's image 1 of 6 looks like 5",
    ]


def test_on_orl_wrong_labels_and_twins_are_found_and_cost_the_others_little():
    images, labels = np.concatenate([flat(orl()[:29, :3]), orl()[2, 3:6]]), np.arange(90) // 3
    wrong = np.array([15, 33, 51, 69])
    labels[wrong] += 1
    model, others = fkjax.fit(images, labels), np.setdiff1d(range(29), [2, *wrong // 3])
    assert listed(model) == ({row: row // 3 for row in wrong}, [[2, 29]])
    assert np.mean(fkjax.identify(model, flat(orl()[others, 3:])) == np.repeat(others, 7)) > 0.9


def test_doubts_keep_their_images_and_names_through_changes(tmp_path, caplog):
    model = mislabelled()[0]
    caplog.clear()
    model = fkjax.enroll(model, portraits([35])[0], -1)
    model = fkjax.enroll(model, portraits([3, 13], [4])[0], 3)
    assert caplog.messages == ["images[1] is labelled 3, but looks like 13"]
    fkjax.save(model, tmp_path / "m")
    model = fkjax.load(tmp_path / "m")
    assert listed(model) == ({21: 5, 87: 13}, [[2, 30]])
    assert listed(fkjax.remove(model, -1)) == ({21: 5, 85: 13}, [[2, 30]])
    assert listed(fkjax.remove(model, [0, 3, 30])) == ({13: 5}, [])


def test_a_doubt_of_a_newcomer_is_judged_again_with_their_next_images():
    model = fkjax.enroll(small(), orl()[5, 4], 50)
    assert listed(model) == ({}, [[5, 50]])
    assert listed(fkjax.remove(model, 50)) == ({}, [])
    assert listed(fkjax.enroll(model, orl()[32, :4], 50)) == ({39: 5}, [])


def test_a_logged_doubt_counts_the_photos_that_were_left_out(caplog):
    model = fit([scene(face) for face in faces()[:6, :2].reshape(-1, 112, 92)], np.arange(12) // 2)
    model = fkjax.enroll(model, [scene(), scene(faces()[3, 0], room=1)], 0)
    assert "images[1] is labelled 0, but looks like 3" in caplog.messages
    assert model.suspects.tolist() == [12]


def test_names_that_differ_in_case_or_spaces_are_twins(caplog):
    images, who = portraits(range(5))
    names = np.array(["Ann Lee", "ann_lee", "Bo", "ANNLEE ", "Anne"])
    model = fit(images[:6], names[who[:6]], recipe=NearestMean(), false_accept_rate=None)
    model = fkjax.enroll(model, images[6:], names[who[6:]])
    assert caplog.messages[0] == "'Ann Lee' and 'ann_lee' differ only in case or spaces"
    assert set(np.ravel(listed(model)[1])) == {"Ann Lee", "ann_lee", "ANNLEE "}
    assert listed(fkjax.remove(model, "ANNLEE "))[1] == [["Ann Lee", "ann_lee"]]
    assert listed(fkjax.remove(model, ["ANNLEE ", "ann_lee"]))[1] == []


def test_the_other_spellings_stay_twins_when_an_enrolled_one_is_removed():
    model = fit(training(), LABELS.astype(str), false_accept_rate=None)
    model = fkjax.enroll(model, orl()[20:23, 0], ["AL", "Al", "al"])
    assert listed(fkjax.remove(model, "AL"))[1] == [["Al", "al"]]


@pytest.mark.parametrize(("alone", "rows"), [(False, 60), (True, 60), (False, 6)])
def test_someone_enrolled_from_a_numbered_background_leaves_it_too(alone, rows):
    def with_background(own):
        background = strangers()[own], BACKGROUND[own]
        return fit(training(), LABELS, background=background, gallery_teaches=not alone)

    model = fkjax.remove(fkjax.enroll(with_background(slice(rows)), strangers()[0], 50), 50)
    np.testing.assert_array_equal(model.background.labels, BACKGROUND[3:rows])
    if rows > 6:
        never = with_background(slice(3, rows))
        assert model.thresholds == never.thresholds
        np.testing.assert_array_equal(fkjax.embed(model, probes()), fkjax.embed(never, probes()))
    else:
        assert fkjax.remove(fkjax.enroll(model, strangers()[3], 51), 51).background is None


def test_enrolling_under_a_metric_compiles_nothing():
    model = fkjax.enroll(small(), orl()[20, :1], 20)
    fkjax.identify(model, probes()[:1])
    with jax.no_tracing():
        for person, count in ((21, 1), (22, 3), (0, 2)):
            model = fkjax.enroll(model, orl()[person, 5 : 5 + count], person)
            assert fkjax.identify(model, orl()[person, 5]).tolist() == [person]
        fkjax.identify(fkjax.remove(model, 21), probes()[:1])


def test_relearning_drops_its_own_programs_after_a_few_sizes(monkeypatch, caplog):
    def compiles(model, person):
        caplog.clear()
        with jax.log_compiles():
            users(1.0)
            fkjax.remove(model, person)
        assert "Compiling jit(<lambda>)" not in caplog.text
        return "Compiling jit(solve)" in caplog.text

    monkeypatch.setattr(programs, "_KEPT", 2)
    users, (images, labels) = jax.jit(lambda x: -x), portraits([0, 1, 1, 2, 2, 2])
    users(1.0)
    model = fkjax.fit(images, labels, recipe=fkjax.recipes.gda(), false_accept_rate=None)
    compiles(model, 0), compiles(model, 1)
    assert [compiles(model, person) for person in (0, 2, 0, 2)] == [False, True, True, False]
