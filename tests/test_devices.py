"""Four virtual devices give the answers of one. Run as a module, this file saves its answers.

The four compile with XLA's defaults, as a user's programs do, and the one with conftest.py's flags.
"""

import os
import subprocess
import sys

import jax
import numpy as np

import fkjax
from tests.recognition.people import RECIPES, fitted, probes


def answers():
    rng = np.random.default_rng(0)
    images, labels = rng.normal(size=(263, 5, 4)), rng.integers(0, 7, 263)  # Several tiles.
    results = {"criteria": fkjax.criterion_map(images, labels, (3, 2), 2.0)}
    for name in RECIPES:
        results[f"{name} corners"] = fitted(name).fitted.terms.corners
        results[f"{name} scores"] = fkjax.scores(fitted(name), probes())
        results[f"{name} threshold"] = fitted(name).thresholds.identify
    return results


def test_four_devices_choose_the_same_windows_and_people(tmp_path):
    environment = os.environ | {
        "JAX_PLATFORMS": "cpu",
        "XLA_FLAGS": "--xla_force_host_platform_device_count=4",
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    command = [sys.executable, "-m", "tests.test_devices"]
    subprocess.run(command, check=True, cwd=tmp_path, env=environment, timeout=900)
    four, one = np.load(tmp_path / "answers.npz"), answers()
    assert four["devices"] == 4
    np.testing.assert_allclose(four["criteria"], one["criteria"], rtol=1e-6)
    for name in RECIPES:
        np.testing.assert_array_equal(four[f"{name} corners"], one[f"{name} corners"])
        scores = four[f"{name} scores"], one[f"{name} scores"]
        np.testing.assert_array_equal(scores[0].argmax(1), scores[1].argmax(1))
        np.testing.assert_allclose(*scores, atol=1e-3)
        np.testing.assert_allclose(four[f"{name} threshold"], one[f"{name} threshold"], atol=1e-3)


if __name__ == "__main__":
    np.savez("answers.npz", devices=jax.local_device_count(), **answers())
