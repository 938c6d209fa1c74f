import csv
import dataclasses
import importlib
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import filelock
import numpy as np
import pytest
from absl import flags
from PIL import Image

from experiments import mrfk, runner, window_sizes
from experiments.support import common_flags
from fkjax import flagfiles
from tests.experiments import toy_study


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    labels = np.repeat(np.arange(4), 5)
    images = rng.normal(size=(4, 8, 6))[labels] + rng.normal(size=(20, 8, 6))
    np.savez("faces.npz", images=images, labels=labels)
    return images, labels


def run(*arguments, study=toy_study.STUDY):
    return runner.run(study, ["--data=faces.npz", *arguments])


def rows(folder):
    return list(csv.DictReader(Path(folder, "results.csv").read_text().splitlines()))


def contents(folder):
    files = (file for file in Path(folder).rglob("*") if file.suffix != ".lock")
    return {file: file.read_bytes() for file in files if file.is_file()}


def spy(seen):
    def measure(trial, values):
        seen.append(trial.repeat)
        return toy_study.measure(trial, values)

    return dataclasses.replace(toy_study.STUDY, measure=measure)


def assert_one_line(capsys, words):
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line


def test_rows_follow_the_seeds_and_the_table_their_mean(data, capsys):
    assert run("--out=o", "--seed=5", "--repeats=2") == 0
    found = rows("o")
    assert [(r["repeat"], r["seed"], r["rows"]) for r in found] == [
        (repeat, seed, count) for repeat, seed in ("05", "16") for count in "24"
    ]
    draw = np.random.default_rng(6)
    train = np.concatenate([draw.permutation(np.arange(5) + 5 * c)[:3] for c in range(4)])
    assert found[3]["train"].split() == list(map(str, train))
    images, labels = data
    test = np.setdiff1d(np.arange(20), train)
    nearest = np.abs(images[test, None, :4] - images[train, :4]).sum((2, 3)).argmin(1)
    assert float(found[3]["error_percent"]) == 100 * np.mean(labels[train][nearest] != labels[test])
    errors = [float(row["error_percent"]) for row in found[::2]]
    printed = capsys.readouterr().out.splitlines()[1].split()
    assert printed == ["2", f"{np.mean(errors):.2f}", f"{np.std(errors, ddof=1):.2f}"]
    assert found[0]["name"] == "'=1+1"
    assert Image.open("o/errors.png").size == (220, 220)


def test_flags_cfg_reruns_it_from_anywhere(monkeypatch):
    assert run("--out=o", "--rows=1-3", "--name=it's # $x^$", "--train_per_class=2") == 0
    monkeypatch.chdir("o")
    assert runner.run(toy_study.STUDY, ["--flagfile=flags.cfg", "--out=../again"]) == 0
    assert rows("../again") == rows(".")


def test_absl_reads_flags_cfg_and_the_shipped_flagfiles_as_we_do():
    Path("set #2").mkdir()
    Path("faces.npz").rename("set #2/it's.npz")
    assert run("--data=set #2/it's.npz", "--out=o", r'--name="^(\d+) --x"  # y') == 0
    shipped = sorted(Path(runner.__file__).with_name("configs").glob("*.cfg"))
    for file in Path("o/flags.cfg"), *shipped:
        name = re.sub("_full|_feret_.", "", file.stem)
        module = importlib.import_module(f"experiments.{name}") if file in shipped else toy_study
        ours, absls = flags.FlagValues(), flags.FlagValues()
        for values in ours, absls:
            common_flags.define(values)
            module.STUDY.define(values)
        flagfiles.parse(ours, [f"--flagfile={file}"])
        absls(["", f"--flagfile={file}"])
        assert ours.flag_values_dict() == absls.flag_values_dict()
        if module is toy_study:
            assert absls.data.endswith("set #2/it's.npz") and absls.name == r'"^(\d+) --x"  # y'
    assert len(shipped) > 10


@pytest.mark.parametrize("name", ["window_sizes_full.cfg", "experiments/configs/mrfk.cfg"])
def test_a_shipped_flagfile_is_found_inside_another_unless_the_user_has_one(name):
    def outcome():
        seen = []
        study = runner.Study("toy", None, own.define, None, None, lambda _, v: stop(seen, v))
        assert run("--flagfile=outer.cfg", study=study) == 1
        return seen

    def stop(seen, values):
        seen += [values.repeats, values.seed]
        raise ValueError("Enough.")

    own, repeats = (mrfk.STUDY, 3) if "mrfk" in name else (window_sizes.STUDY, 6)
    Path("inner.cfg").write_text(f"--repeats=9\n--flagfile={name}")
    Path("outer.cfg").write_text("--flagfile=inner.cfg\n--seed=4")
    assert outcome() == [repeats, 4]
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("--repeats=2")
    assert outcome() == [2, 4]


def test_resumes_after_a_failure_a_torn_write_and_for_more_repeats(monkeypatch):
    assert run("--out=whole", "--repeats=4") == 0
    monkeypatch.setenv("TOY_FAILS_AT", "2")
    assert run("--out=o") == 1
    assert rows("o") == rows("whole")[:4]
    monkeypatch.delenv("TOY_FAILS_AT")
    for file in Path("o/results.csv"), Path("o/repeats/1.npz"):
        file.write_bytes(file.read_bytes()[:70])
    seen = []
    assert run("--out=o", "--repeats=4", study=spy(seen)) == 0
    assert seen == [1, 2, 3]
    assert rows("o") == rows("whole")


def test_other_results_are_never_touched(data, capsys):
    images, labels = data
    np.savez("vectors.npz", embeddings=images[:, 0])
    assert run("--out=o") == 0
    before = contents("o")
    capsys.readouterr()
    for flag in "--seed=1", "--rows=2", "--repeats=2", "--embeddings=vectors.npz":
        assert run("--out=o", flag) == 1
        assert_one_line(capsys, flag[2:].split("=")[0])
    assert run("--out=o", study=dataclasses.replace(toy_study.STUDY, name="other")) == 1
    assert_one_line(capsys, "toy against other")
    with filelock.FileLock("o/repeats/study.lock"):
        assert run("--out=o") == 1
    assert_one_line(capsys, "Another run")
    np.savez("faces.npz", images=images[::-1], labels=labels)
    assert run("--out=o") == 1
    assert_one_line(capsys, "data's checksum")
    assert contents("o") == before


@pytest.mark.parametrize("name", ["results.csv", "flags.cfg", "errors.png", "repeats/0.npz"])
def test_a_users_files_are_never_overwritten(name, capsys):
    Path("o/repeats").mkdir(parents=True)
    for file in name, "photo.png":
        Path("o", file).write_text("mine")
    assert run("--out=o") == 1
    assert name in capsys.readouterr().err
    assert Path("o", name).read_text() == "mine"
    Path("o", name).unlink()
    assert run("--out=o") == 0
    assert Path("o/photo.png").read_text() == "mine"


def test_a_run_that_finished_nothing_does_not_hold_its_folder(monkeypatch):
    monkeypatch.setenv("TOY_FAILS_AT", "0")
    assert run("--out=o") == 1
    monkeypatch.delenv("TOY_FAILS_AT")
    assert run("--out=o", "--rows=3") == 0


def test_without_out_each_setting_has_its_own_folder():
    seen = []
    for flag in "--repeats=2", "--repeats=1", "--repeats=2":
        assert run(flag, study=spy(seen)) == 0
    assert runner.run(spy(seen), ["--repeats=1"]) == 0
    assert seen == [0, 1, 0, 0]
    names = sorted(folder.name.rsplit("-", 1)[0] for folder in Path("results").iterdir())
    assert names == ["toy-faces", "toy-faces", "toy-orl"]


def test_a_manifests_own_split_is_used(rng, caplog):
    lines = ["path,label,split"]
    for at, (label, side) in enumerate(
        zip("aabbc", ["test", "train", "train", "test", "test"], strict=True)
    ):
        Image.fromarray(rng.integers(256, size=(8, 6), dtype=np.uint8)).save(f"{at}.png")
        lines.append(f"{at}.png,{label},{side}")
    Path("list.csv").write_text("\n".join(lines))
    assert run("--data=list.csv", "--out=o") == 0
    assert [row["train"] for row in rows("o")] == ["1 2", "1 2"]
    assert "without a training image: c" in caplog.text


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("--row=2", "row"),
        ("--rows=4-2", "from 1 to 9"),
        ("--rows=", "from 1 to 9"),
        ("--repeats=0", "repeats"),
        ("stray", "not a flag"),
        ("--flagfile=nowhere.cfg", "nowhere.cfg"),
        ("--data=nowhere", "nowhere"),
        ("--data=", "empty"),
        ("--data=nan.npz", "NaN"),
        ("--data=one.npz", "two people"),
        ("--train_per_class=6", "Too few"),
        ("--train_per_class=5", "No image is left"),
        ("--out=faces.npz/o", "--out"),
        ("--out=one.npz", "--out"),
        ("--process_id=1", "--num_processes"),
        ("--num_processes=2", "HOST:PORT"),
        ("--bind_address=127.0.0.1:1", "several processes"),
    ],
)
def test_bad_input_is_one_line_and_leaves_nothing(flag, words, data, capsys):
    images, labels = data
    np.savez("nan.npz", images=np.where(images > 2, np.nan, images), labels=labels)
    np.savez("one.npz", images=images, labels=0 * labels)
    assert run(flag) == 1
    assert_one_line(capsys, words)
    assert not Path("results").exists()


def two_processes(first, second, fails_at="", scripts=(toy_study.__file__,) * 2):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    command = ["--data=faces.npz", "--num_processes=2"]
    command += [f"--coordinator_address={address}", f"--bind_address={address}"]
    env = {name: value for name, value in os.environ.items() if "_proxy" not in name.lower()}
    env |= {"JAX_PLATFORMS": "cpu", "TOY_FAILS_AT": fails_at}
    processes = [
        subprocess.Popen(
            [sys.executable, scripts[at], *command, f"--process_id={at}", *own],
            env=env,
            stderr=subprocess.PIPE,
            text=True,
        )
        for at, own in enumerate([first, second])
    ]
    try:
        return [(process.communicate(timeout=200)[1], process.returncode) for process in processes]
    finally:
        for process in processes:
            process.kill()


def test_two_processes_share_uneven_repeats_and_stop_together():
    assert run("--out=one", "--repeats=5") == 0
    first, second = ["--repeats=5", "--out=two"], ["--repeats=5", "--out=unused"]
    for errors, status in two_processes(first, second, fails_at="3"):
        assert status == 1
        assert errors.endswith("Process 1: The toy broke.\n")
    assert len(rows("two")) == 4
    assert [status for _, status in two_processes(first, second)] == [0, 0]
    assert Path("two/results.csv").read_bytes() == Path("one/results.csv").read_bytes()
    assert not Path("unused").exists()


def test_two_processes_with_different_flags_are_refused():
    for errors, status in two_processes(["--seed=0"], ["--seed=1"]):
        assert status == 1
        assert "--seed is 0 against 1" in errors


def test_two_processes_with_different_code_are_refused():
    Path("edited.py").write_text(Path(toy_study.__file__).read_text().replace("min(1)", "max(1)"))
    for errors, status in two_processes([], [], scripts=(toy_study.__file__, "edited.py")):
        assert status == 1
        assert "differs between the processes" in errors
    assert not Path("results").exists()
