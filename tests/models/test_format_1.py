"""Every later release must open this model of four ORL people and give the same scores.

`python -m tests.models.test_format_1` makes it. Never do that once format 1 is released.
"""

import json
from pathlib import Path

import numpy as np

import fkjax

MODEL = Path(__file__).with_name("format-1.fkjax")
SCORES = MODEL.with_suffix(".json")
TRAINING, PROBES = [0, 2, 10, 12, 20, 22, 30, 32], [0, 13, 23, 33, 43]


def make():
    data = fkjax.load_sample()
    model = fkjax.fit(data.images[TRAINING], data.labels[TRAINING])
    fkjax.save(model, MODEL)
    MODEL.with_name(f".{MODEL.name}.lock").unlink(missing_ok=True)
    scores = fkjax.scores(model, data.images[PROBES]).astype(float).round(6)
    SCORES.write_text(json.dumps(scores.tolist()) + "\n")


def test_a_model_of_format_1_gives_its_recorded_scores():
    model, probes = fkjax.load(MODEL), fkjax.load_sample().images[PROBES]
    assert model.classes.tolist() == ["s1", "s10", "s11", "s12"]
    expected = json.loads(SCORES.read_text())
    np.testing.assert_allclose(fkjax.scores(model, probes), expected, atol=1e-3)
    assert fkjax.identify(model, probes)[[0, -1]].tolist() == ["s1", None]


if __name__ == "__main__":
    make()
