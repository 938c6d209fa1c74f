"""The docs' examples run, their links lead somewhere, and the reference is complete."""

import doctest
import importlib
import inspect
import pkgutil
import re
from pathlib import Path

import jax
import pytest

import fkjax

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", [p for p in PAGES if ">>>" in p.read_text()], ids=lambda p: p.name)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with jax.numpy_dtype_promotion("standard"):  # As a user has it. optax needs it.
        results = doctest.testfile(str(page), module_relative=False, encoding="utf-8")
    assert results.attempted and not results.failed


def test_links():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), (page.name, target)
            if anchor:
                titles = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles]


def stages():
    """Yields the names of the public jitted stages, the metrics and the degradations."""
    packages = "images", "kernels", "selection", "subspaces", "modular"
    for found in pkgutil.walk_packages(fkjax.__path__, "fkjax."):
        on_the_host = found.name in ("fkjax.images.degrade", "fkjax.metrics")
        if on_the_host or found.name.split(".")[1] in packages:
            for name, value in vars(importlib.import_module(found.name)).items():
                own = not name.startswith("_") and getattr(value, "__module__", "") == found.name
                jitted = isinstance(value, jax.stages.Wrapped)
                if own and (jitted or (on_the_host and inspect.isfunction(value))):
                    yield name


def test_the_reference_names_everything_public():
    words = set(re.findall(r"\w+", (ROOT / "docs" / "reference.md").read_text()))
    recipes = {getattr(make, "func", make).__name__ for make in fkjax.recipes.NAMED.values()}
    assert not {*fkjax.__all__, *recipes, *stages()} - words
