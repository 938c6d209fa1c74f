"""Results are reused only while the code that gave them is unedited."""

import csv
import importlib
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fkjax
from experiments import runner

STUDY = """
import importlib, sys
from experiments import runner
from my_lab import recipe

def measure(trial, values):
    late = importlib.import_module("my_lab.late")
    print("measured", trial.repeat)
    recipe.meanwhile(trial.repeat)
    yield {"error": 1 + recipe.ERROR + late.ERROR}

def report(results, values):
    return runner.Report({}, results.summary([], "error"))

STUDY = runner.Study("mine", None, lambda values: None, measure, report)
if __name__ == "__main__":
    sys.exit(runner.run(STUDY, sys.argv[1:]))
"""
FILES = {
    "my_study.py": STUDY,
    "my_lab/__init__.py": "",
    "my_lab/recipe.py": "from my_lab.deep import ERROR\nmeanwhile = int\n",
    "my_lab/deep.py": "ERROR = 1 + 9\n",
    "my_lab/late.py": "ERROR = 1 + 99\n",
}


def forget():
    for name in [name for name in sys.modules if name.startswith(("my_lab", "my_study"))]:
        del sys.modules[name]
    importlib.invalidate_caches()


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch, rng):
    (folder := tmp_path / "project" / "my_lab").mkdir(parents=True)
    monkeypatch.chdir(folder.parent)
    monkeypatch.syspath_prepend(folder.parent)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for name, text in FILES.items():
        Path(name).write_text(text)
    np.savez("faces.npz", images=rng.normal(size=(8, 8, 6)), labels=np.arange(8) % 2)
    yield
    forget()


@pytest.fixture
def run(capsys):
    def start(*flags, study=None):
        """Returns the repeats that were measured, or the error. Imports as a new process does."""
        if not study:
            forget()
            study = importlib.import_module("my_study").STUDY
        status = runner.run(study, ["--data=faces.npz", "--repeats=2", *flags])
        out, err = capsys.readouterr()
        measured = [int(line[-1]) for line in out.splitlines() if line.startswith("measured")]
        return err.splitlines()[-1] if status else measured

    return start


def edit(name, old="1 +", new="2 +"):
    Path(name).write_text(Path(name).read_text().replace(old, new))


def errors(pattern):
    tables = (file.read_text() for file in sorted(Path().glob(f"{pattern}/results.csv")))
    return [[int(row["error"]) for row in csv.DictReader(text.splitlines())] for text in tables]


@pytest.mark.parametrize("module", ["my_study", "my_lab.deep", "my_lab.late"])
def test_an_edit_is_refused_in_a_given_folder_and_measured_anew_without_one(run, module):
    file = module.replace(".", "/") + ".py"
    assert run("--out=o") == run() == [0, 1]
    edit(file)
    assert f"the code of {module} has changed" in run("--out=o", "--repeats=3")
    assert (run(), run()) == ([0, 1], [])
    assert errors("results/*") == [[111, 111], [112, 112]]
    edit(file, "2 +", "1 +")
    assert (run(), run("--out=o", "--repeats=3")) == ([], [2])
    assert errors("o") == [[111] * 3]


def test_a_copied_project_resumes_until_its_own_files_are_edited(run, monkeypatch, tmp_path):
    assert run("--out=o") == [0, 1]
    monkeypatch.chdir(shutil.copytree(".", tmp_path / "copy"))
    monkeypatch.syspath_prepend(tmp_path / "copy")
    Path("unrelated.py").touch()
    assert run("--out=o") == []
    edit("my_lab/late.py")
    assert "my_lab.late has changed" in run("--out=o")


def test_an_edited_copy_of_the_study_is_another_study(run):
    assert run("--out=o") == [0, 1]
    Path("my_study2.py").write_text(STUDY.replace("1 +", "2 +"))
    forget()
    assert "my_study2" in run("--out=o", study=importlib.import_module("my_study2").STUDY)


@pytest.mark.parametrize("name", ["deep", "late"])
def test_an_edit_during_a_run_does_not_stop_it_or_pass_for_its_code(run, name):
    study = importlib.import_module("my_study")
    study.recipe.meanwhile = lambda _: edit(f"my_lab/{name}.py")
    assert run("--out=o", study=study.STUDY) == [0, 1] and errors("o") == [[111, 111]]
    assert f"my_lab.{name} has changed" in run("--out=o")


def test_code_that_was_edited_but_not_imported_again_does_not_pass_for_the_new(run):
    study = importlib.import_module("my_study").STUDY
    assert (run("--out=first", study=study), run("--out=first", study=study)) == ([0, 1], [])
    edit("my_lab/deep.py")
    assert run("--out=o", study=study) == [0, 1] and errors("o") == [[111, 111]]
    assert "my_lab.deep has changed" in run("--out=o")


def test_a_study_that_is_no_module_is_watched_or_else_never_resumed(run):
    def loaded():
        return runpy.run_path("my_study.py")["STUDY"]

    assert (run("--out=o", study=loaded()), run("--out=o", study=loaded())) == ([0, 1], [])
    edit("my_study.py")
    assert "has changed" in run("--out=o", study=loaded())
    exec(STUDY, typed := {"__name__": "notebook"})
    assert run(study=typed["STUDY"]) == run(study=typed["STUDY"]) == [0, 1]


def test_a_script_resumes_in_a_new_process_until_fkjax_is_edited():
    def start(*flags):
        line = [sys.executable, "my_study.py", "--data=faces.npz", "--out=o", *flags]
        path = os.pathsep.join(["site-packages", str(Path(runner.__file__).parents[1])])
        done = subprocess.run(line, env=os.environ | {"PYTHONPATH": path}, capture_output=True)
        return done.stdout.count(b"measured"), done.stderr.decode()

    shutil.copytree(Path(fkjax.__file__).parent, "site-packages/fkjax")
    assert (start("--repeats=1")[0], start("--repeats=3")[0]) == (1, 2)
    with Path("site-packages/fkjax/subspaces/gda.py").open("a") as stream:
        stream.write("CHANGED = True\n")
    measured, said = start("--repeats=4")
    assert not measured and "the code of fkjax has changed" in said
