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
