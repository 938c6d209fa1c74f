from pathlib import Path

import numpy as np
import pytest

from fkjax.cli.evaluation import measure
from fkjax.models.matching import Matches


def test_each_measure_on_a_case_worked_by_hand():
    scores = np.array([[0.9, 0.1], [0.6, 0.2], [0.3, 0.8], [0.1, 0.95], [0.85, 0], [0.2, 0.1]])
    found = measure(Matches(scores, scores > 0.7, scores > 0.5), np.array([0, 0, 0, 1, -1, -1]))
    assert found == pytest.approx(
        {
            "people": 2,
            "known_images": 4,
            "stranger_images": 2,
            "error": 1 / 4,
            "accepted_right": 2 / 4,
            "accepted_wrong": 1 / 4,
            "strangers_accepted": 1 / 2,
            "true_claims_accepted": 3 / 4,
            "false_claims_accepted": 2 / 8,
            "equal_error_rate": 1 / 4,
        }
    )


def test_a_recipe_on_splits_with_strangers(run, people):
    result = run("evaluate photos --recipe=mean --train_per_class=2 --strangers=0.25 --repeats=2")
    assert result.column("split") == ["0", "1", "mean"]
    first = result.rows[0]
    assert (first["people"], first["known_images"], first["stranger_images"]) == ("9", "9", "9")
    assert (first["error"], first["accepted_right"]) == ("0.0", "1.0")
    assert "--train_per_class" in run("evaluate photos --recipe=mean", status=1).err
    assert "fewer" in run("evaluate photos --train_per_class=1 --strangers=0.9", status=1).err


def test_someone_with_few_images_only_trains(run, people, photo):
    photo("photos/rare/1.png", 50)
    result = run("evaluate photos --recipe=mean --train_per_class=2 --repeats=1")
    assert "test rare on" in result.err and result.column("people") == ["13"]


def test_a_manifests_own_split_is_measured_once(run, people):
    rows = [
        f"photos/p{n}/{s}.png,p{n},{'test' if s else 'train'}" for n in range(5) for s in (0, 1)
    ]
    Path("set.csv").write_text("\n".join(["path,label,split", *rows]))
    (row,) = run("evaluate set.csv --recipe=mean").rows
    assert (row["known_images"], row["strangers_accepted"]) == ("5", "")


def test_a_model_is_never_tested_on_its_own_images(run, model, photo):
    assert "only training images" in run("evaluate photos --model=m", status=1).err
    photo("photos/p1/new.png", 1)
    photo("photos/stranger/1.png", 50)
    result = run("evaluate photos --model=m")
    assert "Left out 36 training images" in result.err
    assert result.column("known_images") == result.column("stranger_images") == ["1"]
    assert "--recipe" in run("evaluate photos --model=m --recipe=pca", status=1).err
