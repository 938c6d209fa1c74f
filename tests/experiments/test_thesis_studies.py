import importlib
import pkgutil
from pathlib import Path

import numpy as np
import pytest
from absl import flags
from PIL import Image

import experiments
from experiments import hmrfk, mrfk, runner, single_resolution
from fkjax import recipes
from tests.experiments import small

SHRINK = "--configs=1", "--features=1,3"
STUDIES = {
    single_resolution: {"": "1 2", "_full": "1 2 3", "_feret": "1 2 3"},
    mrfk: {"": "12", "_full": "12 13 23 123", "_feret": "12 13 23 123"},
    hmrfk: {"": "12", "_full": "12 13 23 123", "_feret": "12"},
}


@pytest.fixture(autouse=True)
def outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def flagfile(module, suffix):
    return f"--flagfile=experiments/configs/{module.STUDY.name}{suffix}.cfg"


def settings(rows):
    return [(row["levels"], row["features"]) for row in rows if row["config"] == "1"]


def expected(levels):
    return [(combination, count) for combination in levels.split() for count in "13"]


@pytest.mark.parametrize(
    ("module", "own", "recipe", "whole"),
    [
        (single_resolution, "--levels=2", recipes.single_resolution(2, 3, 1), (2,)),
        (mrfk, "--levels=12", recipes.mrfk((1, 2), 3, 1), (1, 2)),
        (hmrfk, "--whole=1", recipes.hmrfk((1, 2), 1, 3, 1), (1,)),
    ],
)
def test_errors_are_those_of_fit_and_predict(module, own, recipe, whole):
    _, kernel, baseline, default = small.run(module, own, *SHRINK)
    assert float(kernel["error_percent"]) == small.error_of(recipe) > 0
    assert float(baseline["error_percent"]) == small.error_of(recipes.whole_face(whole))
    assert float(default["error_percent"]) == small.error_of(None)
    assert {file.name for file in Path("out").glob("*.png")} == {"errors.png", "windows.png"}


def test_a_window_of_ones_own_in_batches_beside_an_unbatched_whole_face():
    own = "--levels=1", "--window=6x8", "--batch_size=3", "--bandwidth=1", "--features=3"
    rows = small.run(single_resolution, *own, "--noimproved")
    assert rows[0]["config"] == "6x8"
    assert small.errors(rows, "method") == {
        "SRFK-1": small.error_of(recipes.single_resolution(1, 3, 1, batch_size=3, bandwidth=1)),
        "whole face": small.error_of(recipes.whole_face([1], batch_size=3, bandwidth=1)),
        "whole face, no batches": small.error_of(recipes.whole_face([1], bandwidth=1)),
    }


@pytest.mark.parametrize("suffix", ["", "_full"])
@pytest.mark.parametrize("module", STUDIES)
def test_shipped_flagfiles(module, suffix):
    rows = small.run(module, flagfile(module, suffix), *SHRINK, "--noimproved")
    assert settings(rows) == expected(STUDIES[module][suffix])


@pytest.mark.parametrize(("subset", "probes"), [("a", 4), ("b", 5)])
@pytest.mark.parametrize("module", STUDIES)
def test_feret_flagfiles_on_a_made_up_tree(module, subset, probes, rng):
    Path("feret").mkdir()
    poses = "fa", "fb", "ba", "bj", "bd", "be", "bf", "bk", "pl"
    names = [f"{person:05}{pose}010_930831" for person in range(small.PEOPLE) for pose in poses]
    for name in names:
        Image.fromarray(rng.integers(256, size=(48, 32), dtype=np.uint8)).save(f"feret/{name}.tif")
    Path("eyes.txt").write_text("".join(f"{name} 10 18 22 18\n" for name in names))
    own = flagfile(module, f"_feret_{subset}"), "--data=feret", "--eyes=eyes.txt"
    rows = small.run(module, *own, *SHRINK, "--noimproved")
    assert settings(rows) == expected(STUDIES[module]["_feret"])
    wrong = [float(row["error_percent"]) / 100 * probes * small.PEOPLE for row in rows]
    np.testing.assert_allclose(wrong, np.rint(wrong))


@pytest.mark.parametrize(
    ("module", "given", "words"),
    [
        (single_resolution, ["--window=23x8"], "larger than the 22x18"),
        (single_resolution, ["--window=big"], "rows and columns"),
        (mrfk, ["--levels=14"], "12, 13, 23, 123"),
        (mrfk, ["--features=15"], "from 1 to 14"),
        (mrfk, ["--bandwidth=nan"], "bandwidth"),
        (hmrfk, ["--batch_size=1"], "--batch_size=1: give at least 2"),
        (mrfk, ["--embeddings=e.npz", "--noimproved"], "--noimproved leaves out"),
        (mrfk, ["--flagfile", "mrfk_feret_a.cfg"], "--data, which is not given"),
    ],
)
def test_bad_flags_are_one_line(module, given, words, capsys):
    assert runner.run(module.STUDY, given) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line
    assert not Path("results").exists()


def test_all_studies_import_together_and_have_help(capsys):
    before = set(flags.FLAGS)
    found = pkgutil.iter_modules(experiments.__path__, "experiments.")
    modules = [importlib.import_module(entry.name) for entry in found]
    for study in (module.STUDY for module in modules if hasattr(module, "STUDY")):
        assert runner.run(study, ["--help"]) == 0
        assert "--train_per_class" in capsys.readouterr().out
    assert set(flags.FLAGS) == before
