"""Backgrounds, growing galleries and galleries of many shapes.

What the studies add is who goes where, so most tests replace fkjax with a nearest-image recogniser.
"""

import csv
import types
from pathlib import Path

import numpy as np
import pytest

import fkjax
from experiments import ablation, baselines, galleries, runner, verification
from experiments.study_parts import face_kernels, gallery_shapes
from experiments.study_parts.gallery_shapes import SHAPES
from fkjax.recognition.faces import prepare
from fkjax.recognition.recipe import Evidence
from tests.experiments import small


@pytest.fixture(autouse=True)
def outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, sizes, names=None, seed=0):
    """Writes made-up people whose images are nearest to each other."""
    rng, who = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    images = rng.normal(size=(len(sizes), 8, 8))[who] + rng.normal(0, 0.05, (len(who), 8, 8))
    np.savez(name, images=images, labels=who if names is None else np.array(names)[who])
    return prepare(images, (88, 72), {}).images


def run(module, *flags):
    assert runner.run(module.STUDY, ["--data=data.npz", "--out=out", *flags]) == 0
    return list(csv.DictReader(Path("out/results.csv").read_text().splitlines()))


@pytest.fixture
def fits(monkeypatch):
    """Puts the stand-in in fkjax's place, and returns the models that `fit` made."""
    made = []

    def model(images, labels, **fields):
        gallery = types.SimpleNamespace(images=images, labels=labels)
        fields |= {"classes": np.unique(labels), "suspects": np.arange(2)}
        doubts = types.SimpleNamespace(twins=np.array([[0, 20]]))
        return types.SimpleNamespace(gallery=gallery, doubts=doubts, **fields)

    def fit(images, labels, background=None, **_):
        made.append(model(images, labels, background=background))
        return made[-1]

    def enroll(old, images, labels, **_):
        labels = np.append(old.gallery.labels, np.broadcast_to(labels, len(images)))
        return model(np.concatenate([old.gallery.images, images]), labels, enrolled=len(images))

    def remove(old, labels):
        kept = ~np.isin(old.gallery.labels, labels)
        return model(old.gallery.images[kept], old.gallery.labels[kept])

    def identify(known, images, **_):
        gaps = np.abs(images[:, None, ::8, ::8] - known.gallery.images[:, ::8, ::8].astype(int))
        gaps = gaps.mean((2, 3, 4))
        return np.where(gaps.min(1) < 15, known.gallery.labels[gaps.argmin(1)], None)

    for function in fit, enroll, remove, identify:
        monkeypatch.setattr(gallery_shapes, function.__name__, function)
    for name, function in {"fit": fit, "enroll": enroll, "predict": identify}.items():
        monkeypatch.setattr(galleries, name, function)
    return made


def test_galleries_are_nested_and_train_on_the_first_three(fits):
    sizes = [1, 2, 3, 4, 5, 9, 9, 9, 9, 9]
    images = save("data.npz", sizes)
    rows = run(galleries, "--people=99,6", "--enrolled=20")
    assert [row["people"] for row in rows] == ["6", "10"]
    assert [len(model.classes) for model in fits] == [6, 5, 10, 8]
    first = np.concatenate([own[:3] for own in np.split(images, np.cumsum(sizes)[:-1])])
    six, _, ten, _ = (model.gallery.images for model in fits)
    np.testing.assert_array_equal(np.unique(ten, axis=0), np.unique(first, axis=0))
    np.testing.assert_array_equal(six, ten[: len(six)])
    assert rows[1]["probes"] == str(1 + 2 + 5 * 4)
    assert float(rows[1]["error_percent"]) == float(rows[1]["enrolled_20_error_percent"]) == 0


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_a_draw_keeps_gallery_probes_and_strangers_apart(shape, rng):
    # The fewest photos that supply it, and one stranger.
    who = np.repeat(np.arange(len(shape.sizes) + 1), np.append(shape.sizes, 0) + 1)
    everyone = [np.flatnonzero(who == person) for person in range(who.max() + 1)]
    drawn = gallery_shapes.draw(shape, everyone, 9, rng)
    person = dict(zip(drawn.labels, who[drawn.gallery], strict=True))
    assert tuple(np.bincount(drawn.labels)) == shape.sizes
    assert len(set(person.values())) == len(person)
    assert [person[label] for label in drawn.labels] == who[drawn.gallery].tolist()
    assert [person[label] for label in drawn.truth] == who[drawn.probes].tolist()
    assert not set(drawn.gallery) & set(drawn.probes)
    assert 0 < len(drawn.strangers) <= 9 and not set(who[drawn.strangers]) & set(who[drawn.probes])


def test_the_shapes_rates_slips_and_skips(fits, capsys):
    save("data.npz", [7] * 20 + [4] * 12)
    save("things.npz", [3, 3], seed=1)
    shapes = "--shapes=45_and_3,enrolled,removed,wrong_labels,two_names"
    rows = run(verification, "--galleries=2", shapes, "--outsiders=things.npz")
    assert [row["shape"] for row in rows] == shapes.split(",")[1:] * 2
    for row in rows:
        assert float(row["strangers_percent"]) == float(row["outside_things_percent"]) == 0
        assert float(row["known_percent"]) == float(row["no_slip_percent"] or 100) == 100
    assert [len(model.classes) for model in fits[:6]] == [2, 30, 30, 30, 21, 20]
    wrong = fits[2].gallery.labels != fits[3].gallery.labels
    assert wrong.sum() == 5
    assert float(rows[2]["found_percent"]) == pytest.approx(100 * wrong[:2].sum() / 5)
    assert float(rows[2]["blamed_percent"]) == pytest.approx(100 * np.sum(~wrong[:2]) / 85)
    assert (rows[3]["found_percent"], rows[3]["blamed_percent"]) == ("100.0", "0.0")
    assert "too few people or photos: 45_and_3" in capsys.readouterr().out
    assert runner.run(verification.STUDY, ["--flagfile=out/flags.cfg", "--out=out"]) == 0
    assert "already holds 2 of 2" in capsys.readouterr().err


def test_background_people_are_neither_known_nor_strangers(fits):
    save("data.npz", [4] * 6, list("abcdef"))
    flags = "--galleries=1", "--shapes=equal_2", "--background=data.npz", "--background_people=3"
    (row,) = run(verification, *flags)
    (model,) = fits
    assert len(set(model.background.labels)) == 3 and row["stranger_images"] == "4"
    both = np.concatenate([model.background.images, model.gallery.images])
    assert len(np.unique(both, axis=0)) == 12 + 6


@pytest.mark.parametrize(
    ("module", "flags", "cause"),
    [
        (verification, "--shapes=equal_2", "needs --galleries"),
        (verification, "--galleries=2 --repeats=3", "Drop --repeats"),
        (verification, "--galleries=1 --shapes=equal_50", "too few people or photos"),
        (verification, "--galleries=1 --outsiders=data.npz", "is in --data"),
        (verification, "--galleries=1 --outsiders=data.npz,", "it is empty"),
        (baselines, "--nogallery_teaches", "needs a --background"),
        (baselines, "--background=data.npz --methods=pca", "Only the default"),
        (baselines, "--background=absent", "--background: "),
        (galleries, "--people=1", "--people"),
    ],
)
def test_bad_flags_give_one_line_and_write_nothing(module, flags, cause, capsys):
    save("data.npz", [4] * 4)
    assert runner.run(module.STUDY, ["--data=data.npz", "--out=out", *flags.split()]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line and not Path("out").exists()


def test_baselines_with_a_background_alone(monkeypatch):
    monkeypatch.setattr(baselines.subspace_pictures, "compute", lambda trial: {})
    monkeypatch.setattr(baselines.subspace_pictures, "draw", lambda kept: {})
    others = fkjax.load_sample().images.reshape(40, 10, 112, 92)[10:16, :3]
    background = np.concatenate(others), np.repeat(np.arange(6), 3)
    np.savez("others.npz", images=background[0], labels=background[1])
    flags = "--methods=default", "--background=others.npz", "--nogallery_teaches"
    errors = small.errors(small.run(baselines, *flags), "method")
    (images, labels), (train, test) = small.faces(), small.first_split()
    options = {"background": background, "gallery_teaches": False, "false_accept_rate": None}
    model = fkjax.fit(images[train], labels[train], **options)
    wrong = fkjax.predict(model, images[test]) != labels[test]
    assert errors["Default, background alone"] == 100 * wrong.mean()


def test_even_windows_cover_the_folded_maps():
    face = prepare(small.faces()[0][:1], (88, 72), {})
    for part in ablation.variants(fkjax.recipes.default())["even_windows"](face).parts:
        assert len(set(part.corners)) == 32
        assert np.add(np.max(part.corners, 0), part.window).tolist() == [15, 6]


def test_the_defaults_windows_are_summed_on_both_halves():
    boxes = np.array([[0, 0, 1, 1], [0, 0, 0.5, 0.25], [0, 0, 1, 0.5]])
    total = face_kernels.summed_weights(Evidence(("a",) * 3, boxes, np.array([1, 2, 4])), (2, 4))
    assert total.tolist() == [[7, 5, 5, 7], [5, 5, 5, 5]]
