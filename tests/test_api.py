import doctest
import inspect
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import fkjax
from tests.recognition.people import LABELS, error, fitted, probes, training

IMPORTS = """
import importlib, os, pkgutil, sys

environment = dict(os.environ)
import fkjax
assert "jax" not in sys.modules and os.environ == environment

import chex, jax, optax
from absl import flags
from jax.extend.backend import register_backend_factory

touched = []
register_backend_factory("witness", lambda: touched.append("a device"))
before = set(flags.FLAGS), dict(jax.config.values), dict(os.environ)
for module in pkgutil.walk_packages(fkjax.__path__, "fkjax."):
    if module.name != "fkjax.__main__":
        importlib.import_module(module.name)
assert (set(flags.FLAGS), jax.config.values, os.environ) == before
assert not touched
jax.devices()
assert touched, "the witness no longer works"
"""


def test_importing_defines_no_flag_touches_no_device_and_changes_no_setting(monkeypatch, tmp_path):
    monkeypatch.delenv("JAX_PLATFORMS", raising=False)
    subprocess.run([sys.executable, "-c", IMPORTS], check=True, cwd=tmp_path)


@pytest.mark.parametrize("name", fkjax.__all__)
def test_every_public_name_loads_and_is_documented_and_typed(name):
    value = getattr(fkjax, name)
    assert value.__doc__ and name in dir(fkjax)
    if inspect.isfunction(value):
        signature = inspect.signature(value)
        assert signature.return_annotation is not signature.empty
        assert all(p.annotation is not p.empty for p in signature.parameters.values())


@pytest.mark.parametrize("name", fkjax.__all__)
def test_every_public_name_has_an_example_that_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(getattr(fkjax, name).__doc__, {}, name, None, 0)
    results = doctest.DocTestRunner().run(example)
    assert results.attempted and not results.failed


def test_every_function_on_the_page_of_equations_exists():
    page = (Path(__file__).parents[1] / "docs/equations.md").read_text(encoding="utf-8")
    names = re.findall(r"`([a-z]+(?:\.\w+)+)`", page)
    assert len(names) > 40
    for name in names:
        pkgutil.resolve_name(f"fkjax.{name}")


def test_an_unknown_name_is_an_attribute_error():
    assert not hasattr(fkjax, "train")


def test_the_default_works_with_float64_enabled():
    expected = fkjax.scores(fitted("default"), probes())
    jax.config.update("jax_enable_x64", True)  # The context manager would miss worker threads.
    try:
        model = fkjax.fit(training().astype(np.float64), LABELS)
        np.testing.assert_allclose(fkjax.scores(model, probes()), expected, atol=5e-3)
        assert error(model) < 0.06
    finally:
        jax.config.update("jax_enable_x64", False)
