"""Every later release must open the model of format 2 and give the same answers.

Version 0.3.0 saved it and recorded them: the default with 16 axes and a forced smear, with
embeddings, background people, an enrolled person and two spellings of one name.
"""

import json
from pathlib import Path

import numpy as np

import fkjax
from tests.models.released import PROBES, inputs

FOLDER = Path(__file__).with_name("format-2")


def test_a_model_gives_its_recorded_answers_and_is_saved_as_it_was(tmp_path):
    model = fkjax.load(FOLDER / "default.fkjax")
    recorded, (probes, arrays) = (
        json.loads((FOLDER / "recorded.json").read_text()),
        inputs("embeddings", PROBES),
    )
    given = {"embeddings": arrays["embeddings"]}
    assert model.classes.tolist() == recorded["classes"]
    np.testing.assert_allclose(fkjax.scores(model, probes, **given), recorded["scores"], atol=1e-3)
    assert fkjax.identify(model, probes, **given).tolist() == recorded["identified"]
    assert model.doubts.twins.tolist() == recorded["twins"]
    assert (model.enrolled, len(model.background.labels)) == (2, 12)
    fkjax.save(model, tmp_path / "again")
    with np.load(FOLDER / "default.fkjax") as released, np.load(tmp_path / "again") as again:
        for key in set(released) - {"fkjax-model.json"}:
            np.testing.assert_array_equal(again[key], released[key])
