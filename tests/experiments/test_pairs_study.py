"""Pairs of unseen people. The fits are of the shape that the other studies' tests compile."""

import csv
import itertools
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import stats
from sklearn.metrics import pair_confusion_matrix, roc_auc_score

import fkjax
from experiments import pairs, runner
from experiments.study_parts import pair_measures
from experiments.support.results import Results


@pytest.fixture(autouse=True)
def outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_report_against_a_search_of_every_threshold(rng):
    same = np.arange(40) < 20
    scores = [rng.normal(same + shift, 0.7).round(1) for shift in (0, 0.6, -0.2)]
    expected = []
    for fold, own in enumerate(scores):
        others = np.delete(scores, fold, 0)
        cuts = [(a + b) / 2 for a, b in itertools.pairwise(np.unique(others))]
        cut = max(cuts, key=lambda cut: np.sum((others >= cut) == same))
        expected.append(100 * np.mean((own >= cut) == same))
    columns = ["compare_accuracy_percent", "refused_pairs", *pairs._SHOWN.values()]
    rows = [dict.fromkeys(columns, 0.0) | {"fold": fold} for fold in (1, 2, 3)]
    results = Results(rows, [{"scores": own, "same": same} for own in scores])
    *table, pooled = pairs.report(results, None).table
    expected += [np.mean(expected), stats.sem(expected)]
    assert [row["accuracy"] for row in table] == pytest.approx(expected)
    assert pooled["auc"] == pytest.approx(100 * roc_auc_score(np.tile(same, 3), np.ravel(scores)))


def test_pairwise_precision_and_recall_are_scikit_learns(rng):
    groups, labels = rng.integers(-1, 4, 40), rng.integers(3, size=40)
    alone = np.where(groups < 0, 100 + np.arange(40), groups)
    (_, wrong), (missed, right) = pair_confusion_matrix(labels, alone)
    expected = right / (right + wrong), right / (right + missed)
    assert pair_measures.pairwise(groups, labels) == pytest.approx(expected)
    assert pair_measures.pairwise(np.arange(40), labels) == (1, 0)


def test_drawn_folds_are_balanced_seeded_and_share_nobody():
    labels = np.repeat(np.arange(12), [1, 1, 1, 1, 1, 2, 2, 3, 3, 5, 30, 30])
    people = [np.flatnonzero(labels == person) for person in range(12)]
    drawn = pair_measures.draw_pairs(people, 3, seed=0)
    who = labels[drawn.images]
    np.testing.assert_array_equal(who[:, 0] == who[:, 1], drawn.same)
    assert len(np.unique(np.sort(drawn.images), axis=0)) == len(who) and np.diff(drawn.images).all()
    assert all(drawn.same[drawn.folds == fold].mean() == 0.5 for fold in range(3))
    assert sum(len(np.unique(who[drawn.folds == f])) for f in range(3)) == len(np.unique(who))
    np.testing.assert_array_equal(pair_measures.draw_pairs(people, 3, seed=0).images, drawn.images)


def test_a_list_is_measured_as_the_public_functions_do_and_resumes(capsys, monkeypatch):
    images = fkjax.load_sample().images.reshape(40, 10, 112, 92)[:8, :3]
    for person, number in np.ndindex(8, 3):
        Path(f"set/p{person}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(images[person, number]).save(f"set/p{person}/p_{number + 1:04}.png")
    text = "2 1\np0 1 2\np0 3 p1 1\np7 1 3\np6 2 p7 2\n"
    Path("pairs.txt").write_text(text)
    line = ["--data=set", "--pairs=pairs.txt", "--out=out"]
    assert runner.run(pairs.STUDY, [*line, "--repeats=1"]) == 0
    assert "at compare's own threshold" in capsys.readouterr().out
    model = fkjax.fit(np.concatenate(images[2:]), np.repeat(np.arange(6), 3))
    expected = fkjax.compare(model, images[0, [0, 2]], images[[0, 1], [1, 0]])
    with np.load("out/repeats/0.npz") as saved:
        np.testing.assert_allclose(saved["kept scores"], expected.scores, atol=1e-5)
    (row,) = csv.DictReader(Path("out/results.csv").read_text().splitlines())
    accepted = [float(row[f"compare_{rate}_percent"]) / 100 for rate in ("tar", "far")]
    assert accepted == expected.same.tolist()

    trained = []
    monkeypatch.setattr(pairs, "fit", lambda labels, **_: trained.append(set(labels)) or model)
    assert runner.run(pairs.STUDY, line) == 0
    assert trained == [{f"p{person}" for person in range(6)}]
    rows = list(csv.DictReader(Path("out/results.csv").read_text().splitlines()))
    assert [(row["fold"], row["cluster_photos"]) for row in rows] == [("1", "6"), ("2", "6")]
    assert "standard error" in capsys.readouterr().out and Path("out/roc.png").exists()

    Path("pairs.txt").write_text(text.replace("p7 1 3", "p7 1 2"))
    assert runner.run(pairs.STUDY, line) == 1
    assert "the checksum of --pairs" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--folds=3", "Lower --folds"),
        ("--repeats=3", "at most 2"),
        ("--train_per_class=2", "no effect"),
        ("--pairs=", "it is empty"),
        ("--pairs=absent.txt", "Cannot read"),
    ],
)
def test_bad_flags_give_one_line_and_write_nothing(flag, cause, capsys):
    np.savez("faces.npz", images=fkjax.load_sample().images[:40:5], labels=np.arange(8) // 2)
    assert runner.run(pairs.STUDY, ["--data=faces.npz", "--out=out", flag]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line and not Path("out").exists()
