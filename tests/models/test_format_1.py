"""Every later release must open the models of format 1 and give the same answers."""

import json
import re
import zipfile

import numpy as np
import pytest

import fkjax
from tests.models.released import FOLDER, PROBES, inputs, thumbnail

RECORDED = json.loads((FOLDER / "recorded.json").read_text())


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
