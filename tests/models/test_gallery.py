"""Under a metric, who teaches a model is apart from whom it answers with."""

import dataclasses
import functools

import jax
import numpy as np
import pytest

import fkjax
from fkjax.models import fitting, learning
from fkjax.parallel import chunked
from fkjax.recognition import features
from fkjax.recognition.recipe import CHUNK
from tests.nearest_mean import NearestMean
from tests.recognition.people import (
    LABELS,
    SMALL,
    TRUTH,
    error,
    orl,
    probes,
    small,
    strangers,
    training,
)

OTHERS = 100 + np.arange(60) // 3  # Who the strangers are.
fit = functools.partial(fkjax.fit, recipe=SMALL, false_accept_rate=None)


@functools.cache
def taught(alone):
    return fit(training(), LABELS, background=(strangers(), OTHERS), gallery_teaches=not alone)


def metric_of(model):
    return model.fitted.features, model.fitted.terms.rows, model.fitted.discriminant.projections


def assert_same(ours, expected):
    jax.tree.map(np.testing.assert_array_equal, ours, expected)


def assert_fresh_templates(model):
    """A template is the direction of the mean of a person's vectors, before they get one length."""
    (faces, labels), own = model.gallery, model.fitted.discriminant
    (mean, axes, change), terms = jax.device_get(own.projections[0]), model.fitted.terms
    maps = chunked(features.extract, faces, model.fitted.features)
    centred = np.float64(chunked(own.blocks, maps, terms, size=CHUNK)[0]) - mean
    points = centred + centred @ axes @ change @ axes.T
    sums = np.stack([points[labels == person].sum(0) for person in range(len(model.classes))])
    np.testing.assert_allclose(own.people, sums / np.linalg.norm(sums, axis=1)[:, None], atol=1e-5)


def saved(model, path):
    fkjax.save(model, path)
    return path.read_bytes()


@pytest.mark.parametrize("alone", [False, True])
def test_the_background_teaches_and_is_never_an_answer(alone):
    model = taught(alone)
    assert model.classes.tolist() == list(range(13)) and error(model) < 0.15
    assert fkjax.scores(model, strangers()).shape == (60, 13)
    assert_fresh_templates(model)
    images, labels = [strangers()], [OTHERS]
    if not alone:
        images, labels = [training(), *images], [LABELS, *labels]
    assert_same(metric_of(model), metric_of(fit(np.concatenate(images), np.concatenate(labels))))


def test_a_background_serves_one_person_and_one_image_each():
    background = strangers(), OTHERS
    assert error(fit(orl()[:13, 0], range(13), background=background)) < 0.3
    ordered = []
    for person in range(4):
        model = fit(orl()[person, :1], ["Ann"], background=background)
        own, others = orl()[person, 1:], np.delete(orl()[:13, 0], person, 0)
        ordered.append(fkjax.scores(model, own) > fkjax.scores(model, others).T)
    assert np.mean(ordered) > 0.95
    with pytest.raises(ValueError, match="at least one person"):
        fkjax.remove(model, "Ann")


def test_a_gallery_that_does_not_teach_never_changes_the_vectors():
    model = taught(True)
    other = fit(orl()[15, :2], [0, 1], background=(strangers(), OTHERS), gallery_teaches=False)
    doubled = fkjax.enroll(model, orl()[13:17].reshape(-1, 88, 72), 13 + np.arange(40) // 10)
    for changed in (other, doubled, fkjax.remove(doubled, [0, 14])):
        np.testing.assert_array_equal(fkjax.embed(changed, probes()), fkjax.embed(model, probes()))
        assert_fresh_templates(changed)


def test_whoever_is_in_the_gallery_is_left_out_of_the_background(caplog):
    images = np.concatenate([strangers(), training()[:1], orl()[15, :1], orl()[2, 8:]])
    names = [*map(str, OTHERS), "twin", "twin", "2", "2"]
    model = fit(training(), LABELS.astype(str), background=(images, names))
    assert model.background.labels.tolist() == names[:60] and "twin" in caplog.text
    numbered = fit(training(), LABELS, background=(strangers(), OTHERS - 100))
    assert_same(numbered.fitted, taught(False).fitted)  # Numbers are not names.


def test_a_background_brings_its_own_embeddings(rng, tmp_path):
    centres = rng.normal(size=(120, 16))
    known, new, theirs = (
        centres[who] + 0.2 * rng.normal(size=(len(who), 16)) for who in (LABELS, TRUTH, OTHERS)
    )
    model = fit(training(), LABELS, embeddings=known, background=(strangers(), OTHERS, theirs))
    assert error(model, probes()[::-1], embeddings=new) < 0.1  # Though the images mislead.
    fkjax.save(model, tmp_path / "m")
    loaded = fkjax.load(tmp_path / "m")
    assert_same((loaded.fitted, loaded.background), (model.fitted, model.background))
    evidence = fkjax.explain(loaded, probes()[0], embeddings=new[0])
    assert evidence.names[evidence.shares.argmax()] == "embeddings"
    with pytest.raises(ValueError, match="background: the gallery has embeddings"):
        fit(training(), LABELS, embeddings=known, background=(strangers(), OTHERS))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (lambda: {"gallery_teaches": False}, "needs a background"),
        (lambda: {"background": strangers()}, "must be a pair"),
        (lambda: {"background": (strangers(), OTHERS[1:])}, "background: "),
        (lambda: {"background": (strangers()[:3], OTHERS[:3])}, "at least two people"),
        (lambda: {"background": (training(), LABELS + 100)}, "not in the gallery"),
        (lambda: {"background": (strangers(), OTHERS), "recipe": NearestMean()}, "cannot use a"),
    ],
)
def test_refuses_a_background_that_cannot_serve(options, message):
    with pytest.raises(ValueError, match=message):
        fit(training(), LABELS, **options())


@pytest.mark.parametrize(("teachers", "images"), [(8, 2), (40, 10), (8000, 806)])
def test_a_large_model_learns_again_after_a_tenth(teachers, images):
    assert fitting._allowance(teachers) == images


def test_enroll_keeps_the_metric_until_a_small_gallery_has_grown_by_a_quarter(tmp_path):
    images, labels = np.concatenate([orl()[20, :4], orl()[5, 4:]]), [-1] * 4 + [5] * 6
    model = fkjax.enroll(fkjax.enroll(small(), images[:3], -1), images[3:9], labels[3:9])
    assert model.enrolled == 9 and model.classes.tolist() == list(range(-1, 13))
    assert_same(metric_of(model), metric_of(small()))
    assert_fresh_templates(model)
    assert fkjax.predict(model, orl()[20, 4:7]).tolist() == [-1] * 3

    fkjax.save(model, tmp_path / "m")  # The count outlives the process.
    grown = fkjax.enroll(fkjax.load(tmp_path / "m"), images[9:], labels[9:])
    afresh = fkjax.fit(np.concatenate([training(), images]), [*LABELS, *labels], recipe=SMALL)
    assert saved(grown, tmp_path / "m") == saved(afresh, tmp_path / "m")


def test_after_remove_the_file_is_that_of_a_model_that_never_saw_them(tmp_path):
    file, stay = tmp_path / "m", LABELS != 2
    enrolled = fkjax.enroll(small(), orl()[20, :3], 20)
    assert saved(fkjax.remove(enrolled, 20), file) == saved(small(), file)
    never = fkjax.fit(training()[stay], LABELS[stay], recipe=SMALL)
    assert saved(fkjax.remove(enrolled, [2, 20]), file) == saved(never, file)


def test_remove_reaches_someone_who_was_in_the_background_before_they_enrolled(tmp_path):
    def with_background(rows):
        return fit(training(), known, background=(strangers()[rows], names[rows]))

    file, known, names = tmp_path / "m", (200 + LABELS).astype(str), OTHERS.astype(str)
    model = fkjax.remove(fkjax.enroll(with_background(slice(60)), orl()[20, 5], "100"), "100")
    assert saved(model, file) == saved(with_background(slice(3, 60)), file)


@pytest.mark.parametrize("background", [False, True])
def test_past_the_most_teachers_a_sample_teaches_and_everyone_is_known(monkeypatch, background):
    monkeypatch.setattr(learning, "MAX_TEACHERS", 20)
    model = fit(training(), LABELS, background=(strangers(), OTHERS) if background else None)
    assert len(model.gallery.faces) == 39 and error(model) < 0.2
    assert not background or 0 < len(model.background.faces) < 20
    assert_fresh_templates(model)


@pytest.mark.parametrize("limit", [{"MAX_PEOPLE": 13}, {"MAX_IMAGES": 39}], ids=str)
def test_fit_and_enroll_hold_to_the_limits(monkeypatch, limit):
    model = small()
    monkeypatch.setattr(learning, *next(iter(limit.items())))
    with pytest.raises(ValueError, match="40 images of 14 people are past the limit"):
        fkjax.enroll(model, orl()[20, 0], 20)
    with pytest.raises(ValueError, match="past the limit"):
        fit([None] * 40, [*LABELS, 20])


def test_a_file_whose_templates_are_not_its_peoples_is_damaged(tmp_path):
    more = fkjax.enroll(small(), orl()[20, 0], 20)
    fkjax.save(dataclasses.replace(small(), fitted=more.fitted), tmp_path / "m")
    with pytest.raises(ValueError, match="damaged"):
        fkjax.load(tmp_path / "m")
