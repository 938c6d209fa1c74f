"""The baselines and the ablation."""

import dataclasses
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier

from experiments import ablation, baselines
from experiments.study_parts import outside_tools, subspace_pictures
from fkjax import recipes
from fkjax.recognition.copies import Jitter
from fkjax.recognition.faces import prepare
from fkjax.recognition.maps import Intensity
from fkjax.recognition.parts import Part
from tests.experiments import small


@pytest.fixture(autouse=True)
def outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_every_baseline_with_embeddings(rng):
    labels = small.faces()[1]
    vectors = (np.eye(8)[labels] + rng.normal(0, 0.5, (len(labels), 8))).astype(np.float32)
    np.savez("vectors.npz", embeddings=vectors)
    rows = small.run(baselines, "--flagfile=baselines_full.cfg", "--embeddings=vectors.npz")
    errors, (train, test) = small.errors(rows, "method"), small.first_split()
    assert len(errors) == 3 + 2 * (7 + 4)
    assert errors["CKFD"] == small.error_of(recipes.ckfd())
    (setting,) = (row["setting"] for row in rows if row["method"] == "CKFD, tuned")
    equalise, bandwidth = (option.split("=")[1] for option in setting.split())
    part = Part(Intensity(mask=False, equalise=equalise == "True"), whole=1.0)
    tuned = recipes.ckfd(parts=(part,), bandwidth=float(bandwidth))
    assert errors["CKFD, tuned"] == small.error_of(tuned)
    assert errors["Default with embeddings"] == small.error_of(None, vectors)
    alone = KNeighborsClassifier(1).fit(vectors[train], labels[train])
    right = alone.score(vectors[test], labels[test])
    assert errors["Embeddings alone"] == pytest.approx(100 - 100 * right)
    assert len(list(Path("out").glob("*.png"))) == 3


def test_says_what_is_not_installed(monkeypatch, capsys):
    for module in "cv2.face", "sklearn.svm", "sklearn.datasets":
        monkeypatch.setitem(sys.modules, module, None)
    rows = small.run(baselines, "--flagfile=baselines.cfg", "--methods=pca,lbph,svc")
    assert [row["method"] for row in rows] == ["PCA"]
    printed = capsys.readouterr().out
    assert all(words in printed for words in ("LBPH", "SVC", "fkjax[baselines]"))
    assert "--methods=pca\n" in Path("out/flags.cfg").read_text()
    assert small.run(baselines, "--methods=lbph") is None


def test_one_training_image_leaves_out_tuning_and_fisherfaces(capsys):
    rows = small.run(baselines, "--methods=pca,lbph,fisherfaces", "--train_per_class=1")
    assert [row["method"] for row in rows] == ["PCA", "OpenCV LBPH"]
    assert "Left out OpenCV Fisherfaces" in capsys.readouterr().out


@pytest.mark.parametrize("tool", outside_tools.TOOLS.values(), ids=outside_tools.TOOLS)
def test_outside_tools_tell_clear_classes_apart(tool, rng):
    labels = np.tile(np.arange(3, dtype=np.int32), 4)
    images = rng.integers(250, size=(3, 88, 72))[labels] + rng.integers(5, size=(12, 88, 72))
    images = images.astype(np.uint8)
    assert tool.predict(images[:9], labels[:9], images[9:], **tool.settings()[0]).tolist() == [
        0,
        1,
        2,
    ]


def test_equalisation_is_opencvs(rng):
    images = rng.binomial(200, 0.01, (2, 88, 72)).astype(np.uint8) + 7
    expected = [cv2.equalizeHist(image) for image in images]
    np.testing.assert_array_equal(outside_tools.equalised(images), expected)


def test_tuning_scores_each_setting_on_images_it_did_not_train_on():
    labels, held_out = np.array([1, 0, 1, 2, 0, 1]), set()

    def predict(images, known, probes, *, shift):
        assert set(known) == {0, 1, 2} and not set(images) & set(probes)
        held_out.update(probes)
        return labels[probes] + shift

    tool = outside_tools.Tool("toy", "numpy", predict, {"shift": (2, 0, 1)})
    assert tool.tune(np.arange(6), labels) == {"shift": 0}
    assert held_out == {0, 1, 2, 4, 5}


def test_the_iris_projections():
    points, labels = load_iris(return_X_y=True)
    pca, _, _, gda = subspace_pictures.iris()["projected"]
    expected = PCA(2).fit_transform(points / points.std(0, ddof=1))
    np.testing.assert_allclose(np.abs(pca), np.abs(expected), atol=1e-3)
    assert KNeighborsClassifier(5).fit(gda, labels).score(gda, labels) == 1


def test_each_variant_changes_one_field_and_every_map_is_dropped_once():
    default = recipes.default()
    face = prepare(small.faces()[0][:1], default.size, {})
    variants = {name: make(face) for name, make in ablation.variants(default).items()}
    assert variants.pop("default") == default
    for variant in variants.values():
        names = [field.name for field in dataclasses.fields(default)]
        assert sum(getattr(variant, name) != getattr(default, name) for name in names) == 1
    maps = {part.map for part in default.parts}
    dropped = [kind for v in variants.values() for kind in maps - {part.map for part in v.parts}]
    assert sorted(dropped, key=str) == sorted(maps, key=str)
    assert not any(part.searched for part in variants["even_windows"].parts)
    assert variants["no_jitter"].jitter == Jitter()


def test_even_windows_reach_every_corner():
    part = ablation.even_windows(Part(Intensity(1), (8, 10), features=6), (22, 18))
    assert part.corners == ((0, 0), (0, 8), (7, 0), (7, 8), (14, 0), (14, 8))


@pytest.mark.parametrize("name", ["ablation.cfg", "ablation_full.cfg"])
def test_ablation_flagfiles(name):
    rows = small.run(ablation, f"--flagfile={name}", "--variants=no_jitter,even_windows")
    errors = small.errors(rows, "variant")
    assert list(errors) == ["default", "no_jitter", "even_windows"]
    assert errors["no_jitter"] == small.error_of(recipes.default(jitter=Jitter()))
    assert all(float(row["seconds"]) > 0 for row in rows)
