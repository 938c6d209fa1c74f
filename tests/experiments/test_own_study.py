"""A researcher's own experiments/ folder, beside the installed one."""

import csv
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

from experiments import runner
from fkjax import recipes
from fkjax.recognition.discriminants import PCA
from tests.experiments import small


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("experiments/configs").mkdir(parents=True)


def python(*arguments):
    path = {"PYTHONPATH": str(Path(runner.__file__).parents[1])}
    done = subprocess.run([sys.executable, *arguments], env=os.environ | path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


def test_the_runners_example_works_as_it_stands():
    example = runner.__doc__.split("example.py:\n")[1].split("\nRun it")[0]
    Path("experiments/example.py").write_text(textwrap.dedent(example))
    np.savez("faces.npz", images=small.faces()[0], labels=small.faces()[1])
    python("-m", "experiments.example", "--data=faces.npz", "--repeats=1", "--out=out")
    rows = csv.DictReader(Path("out/results.csv").read_text().splitlines())
    expected = {
        str(count): small.error_of(recipes.pca(discriminant=PCA(count))) for count in (5, 20)
    }
    assert small.errors(rows, "components") == expected and Path("out/errors.png").exists()


@pytest.mark.parametrize("regular", [False, True])
def test_neither_folder_hides_the_other(regular):
    Path("experiments/configs/mine.py").write_text("print('mine')")
    if regular:
        Path("experiments/__init__.py").touch()
    assert python("-m", "experiments.configs.mine") == "mine\n"
    assert "--levels" in python(*["-P"] * regular, "-m", "experiments.mrfk", "--help")
