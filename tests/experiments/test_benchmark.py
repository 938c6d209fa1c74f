import csv
import inspect
import sys
import types

import jax
import numpy as np
import pytest

import fkjax
from experiments.benchmark import (
    comparisons,
    files,
    groups,
    made_up,
    measure,
    program,
    report,
    rows,
)
from experiments.benchmark.case import Case, Check, Job, Side
from experiments.benchmark.measure import isolated, time_side
from experiments.benchmark.ours import programs, public, stages
from experiments.benchmark.peers import preprocessing, window_kernels
from experiments.benchmark.workload import Workload
from fkjax.cli.usage import COMMANDS
from fkjax.recognition.faces import Faces
from fkjax.recognition.maps import Intensity

SIZE = 0.02
COMPARED = [
    case
    for case in comparisons.cases()
    if case.check and (".level" not in case.name or case.name.endswith("level1.6x8"))
]


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    workload = Workload(tmp_path_factory.mktemp("scratch"), SIZE)
    files.write_data(workload, None)
    return workload


@pytest.fixture
def in_this_process(monkeypatch):
    monkeypatch.setattr(rows, "isolated", lambda function, *given, threads=False: function(*given))


def answer(side, work):
    if side.model:
        files.write_model(work, side.model)
    job = side.setup(work, *side.arguments)
    return job.answer(job.run())


@pytest.mark.parametrize("case", COMPARED, ids=lambda case: case.name)
def test_each_peer_agrees_with_fkjax(case, work):
    ours, theirs = answer(case.ours, work), answer(case.theirs, work)
    assert np.shape(ours) == np.shape(theirs)
    assert case.check.difference(ours, theirs) <= case.check.limit


def test_the_peers_preprocess_as_fkjax_does(work):
    images = work.part("gallery").images
    for level, maps in enumerate(preprocessing.pyramid(images), 1):
        expected = Intensity(level)(Faces(images[..., None].astype(np.float32)))[..., 0]
        np.testing.assert_allclose(maps, expected, atol=1e-4)


def test_strips_give_the_class_means_of_the_whole_kernel(rng):
    maps, labels = rng.normal(size=(200, 3, 3)).astype(np.float32), rng.integers(5, size=200)
    view = window_kernels.sliding(window_kernels.scaled(maps, 0.1), (2, 2))
    cells = maps[:, 1:, 1:].reshape(200, 4)
    kernel = np.exp(-0.1 * ((cells[:, None] - cells) ** 2).sum(2))
    members = [labels == c for c in range(5)]
    expected = [[kernel[m][:, m].mean(), kernel[m][:, ~m].mean()] for m in members]
    means = window_kernels.ClassMeans(labels).of_windows(view, np.arange(4))
    np.testing.assert_allclose(means[3].T, expected, rtol=1e-5)


def test_made_up_people_are_seeded_and_all_different():
    images, labels = made_up.people(50, 2)
    assert len(np.unique(images, axis=0)) == 100 and labels.max() == 49
    np.testing.assert_array_equal(made_up.people(2, 2)[0], images[:4])


def test_every_function_and_command_has_a_case():
    functions = {name for name in fkjax.__all__ if inspect.isfunction(getattr(fkjax, name))}
    assert {*public.ARGUMENTS, "sweep"} == functions  # The case "protocol" times sweep.
    assert {line.split()[0] for line in programs.LINES.values()} == set(COMMANDS)
    names = [case.name for cases in groups.GROUPS.values() for case in cases()]
    assert len(set(names)) == len(names) and "study.mrfk" in names


@pytest.mark.parametrize("name", stages.STAGES)
def test_each_stage_takes_its_arguments(name, work):
    assert jax.tree.leaves(jax.eval_shape(stages.stage(work, name).run))


def test_a_run_writes_its_table_and_plots(tmp_path, capsys):
    cases = "--cases=kpca.100,windows.stride8,command.help"
    assert program.run([cases, f"--size={SIZE}", f"--out={tmp_path}"]) == 0
    with (tmp_path / "results.csv").open() as stream:
        found = list(csv.DictReader(stream))
    assert [row["case"] for row in found] == ["kpca.100", "windows.stride8", "command.help"]
    assert all(row["cold_s"] and row["warm_s"] and row["peak_mb"] for row in found)
    assert found[0]["agrees"] == "True" and found[0]["ratio"]
    assert (tmp_path / "report.txt").read_text() in capsys.readouterr().out
    assert "made up" in (tmp_path / "report.txt").read_text()
    assert (tmp_path / "scaling.png").exists()


def test_a_peer_holds_neither_jax_nor_this_process_s_memory(work):
    ballast = np.ones(400_000_000, np.uint8)
    (case,) = groups.select(["arithmetic.product.blas"])
    measured = isolated(time_side, case.ours, work)
    assert measured["peak_mb"] < 150 < ballast.nbytes / 1e6


def test_a_missing_peer_is_named_and_skipped(work, monkeypatch, in_this_process):
    monkeypatch.setitem(sys.modules, "phasepack", None)
    (case,) = groups.select(["phase_congruency"])
    ours = Side(lambda _: Job(int, "nothing"))
    (row,) = rows.measured([case._replace(ours=ours)], work)
    assert "failed" not in row and "ratio" not in row
    assert "skipped phasepack, as phasepack is missing" in report.text([row])


def test_a_sampled_peer_is_scaled_up_and_held_to_the_target(work, in_this_process, monkeypatch):
    clock = [0.0]

    def taking(_, seconds, share):
        return Job(lambda: clock.append(clock[-1] + seconds), share=share)

    monkeypatch.setattr(measure, "time", types.SimpleNamespace(perf_counter=lambda: clock[-1]))
    ours, theirs = Side(taking, (0.5, 1)), Side(taking, (1, 0.25))
    found = list(rows.measured([Case("c", ours, "p", theirs, faster=n) for n in (8, 9)], work))
    assert [(r["peer_s"], r["ratio"], r["met"]) for r in found] == [(4, 8, True), (4, 8, False)]
    assert "scaled up from 25%" in report.text(found)


def test_a_failure_and_a_disagreement_are_reported(work, in_this_process):
    one, two = (Side(lambda _, n: Job(lambda: n, "counting", int), (n,)) for n in (1, 2))
    cases = [
        Case("broken", Side(lambda _: Job(lambda: 1 / 0))),
        Case("unequal", two, "one", one, Check("gap", lambda a, b: a - b, 0)),
    ]
    text = report.text(list(rows.measured(cases, work)))
    assert "broken FAILED: ZeroDivisionError" in text and "unequal DISAGREES" in text


@pytest.mark.parametrize(
    ("flag", "cause"),
    [("--cases=nothing", "--cases"), ("--size=0", "--size"), ("--size=1", "results.csv exists")],
)
def test_bad_flags_give_one_line_and_replace_nothing(flag, cause, tmp_path, capsys):
    (tmp_path / "results.csv").write_text("mine")
    assert program.run([flag, f"--out={tmp_path}"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]
