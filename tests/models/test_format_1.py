"""Every later release must open the models of format 1 and give the same answers."""

import json
import re
import zipfile

import numpy as np
import pytest

import fkjax
from fkjax.models import model_file, trust
from tests.models import released_galleries
from tests.models.released import FOLDER, PROBES, inputs, sample, thumbnail

RECORDED = json.loads((FOLDER / "recorded.json").read_text())
GALLERIES = FOLDER / "thresholds"
ANSWERS = json.loads((GALLERIES / "recorded.json").read_text())


@pytest.mark.parametrize("name", RECORDED)
def test_a_model_gives_its_recorded_answers(name):
    model = fkjax.load(FOLDER / f"{name}.fkjax", custom={"thumbnail": thumbnail})
    (probes, arrays), recorded = inputs(name, PROBES), RECORDED[name]
    assert model.classes.tolist() == recorded["classes"]
    np.testing.assert_allclose(fkjax.scores(model, probes, **arrays), recorded["scores"], atol=1e-3)
    if model.thresholds:
        assert fkjax.identify(model, probes, **arrays).tolist() == recorded["identified"]


def test_the_models_hold_every_class_of_the_format():
    headers = [zipfile.ZipFile(file).read("fkjax-model.json") for file in FOLDER.glob("*.fkjax")]
    assert len(set(re.findall(rb'"type": "(\w+)"', b"".join(headers)))) == 29


@pytest.mark.parametrize("name", ["default", "hybrid", "ckfd", "personal", "adaptive_modules"])
def test_a_model_explains_as_it_did_and_is_saved_with_the_same_arrays(name, tmp_path):
    model, (probes, _) = fkjax.load(FOLDER / f"{name}.fkjax"), inputs(name, PROBES)
    shares = fkjax.explain(model, probes[1]).shares[:40]
    np.testing.assert_allclose(shares, RECORDED[name]["shares"], atol=1e-3)
    fkjax.save(model, tmp_path / "again")
    with np.load(FOLDER / f"{name}.fkjax") as released, np.load(tmp_path / "again") as again:
        for key in set(released) - {"fkjax-model.json"}:
            rounded = released[key].astype(again[key].dtype)  # Boxes were float64.
            np.testing.assert_array_equal(again[key], rounded)


@pytest.mark.parametrize("name", ANSWERS)
def test_only_sound_thresholds_stand_and_every_score_does(name, caplog, tmp_path):
    model, recorded = fkjax.load(GALLERIES / f"{name}.fkjax"), ANSWERS[name]
    probes, people = sample().images[released_galleries.PROBES], len(model.classes)
    np.testing.assert_allclose(fkjax.scores(model, probes).max(1), recorded["best"], atol=1e-3)
    assert ("measured anew" in caplog.text) == (name not in ("sound", "few_lopsided"))
    if name == "sound":
        assert fkjax.identify(model, probes).tolist() == recorded["identified"]
        assert fkjax.verify(model, probes, np.arange(40) % people).tolist() == recorded["verified"]
    elif name == "few_lopsided":
        with pytest.raises(ValueError, match="cannot tell strangers apart"):
            fkjax.identify(model, probes)
    else:
        rows, labels = released_galleries.GALLERIES[name]
        afresh = fkjax.fit(sample().images[rows], labels, recipe=model.recipe)
        np.testing.assert_allclose(model.thresholds.curve, afresh.thresholds.curve, atol=1e-3)
        np.testing.assert_array_equal(model.suspects, afresh.suspects)
    caplog.clear()
    fkjax.save(model, tmp_path / "again")
    assert fkjax.load(tmp_path / "again").thresholds == model.thresholds and not caplog.text


@pytest.mark.parametrize("name", ["sixteen", "lopsided"])
def test_the_gallery_alone_can_put_thresholds_in_doubt(name, caplog, monkeypatch):
    model, stored = (
        fkjax.load(GALLERIES / f"{name}.fkjax"),
        model_file.contents(GALLERIES / "sound.fkjax").released,
    )
    monkeypatch.setattr(trust, "ENOUGH", 8)  # Sixteen people are then plenty.
    caplog.clear()
    trust.from_format_1(model, stored | {"identify": 0.3, "verify": 0.2}, name)
    assert ("measured anew" in caplog.text) == (name == "lopsided")
