import shutil
import unicodedata
from pathlib import Path

import numpy as np
import pytest

import fkjax
from fkjax.cli import gallery
from tests.models.released import FOLDER
from tests.nearest_mean import portrait


def test_fit_replaces_a_model_only_when_told(run, model):
    before = model.read_bytes()
    assert "--overwrite" in run("fit missing --model=m", status=1).err
    run("fit missing --model=m --overwrite", status=1)
    assert model.read_bytes() == before
    run("fit photos --model=m --recipe=mean --overwrite --false_accept_rate=0.2")
    assert fkjax.load(model).thresholds.false_accept_rate == 0.2


def test_fit_spares_a_file_that_appears_while_it_works(run, people, monkeypatch):
    monkeypatch.setattr(gallery, "say", lambda _: Path("m").write_text("Another's"))
    assert "exists" in run("fit photos --model=m --recipe=mean", status=1).err
    assert Path("m").read_text() == "Another's"


def test_fit_says_when_there_are_too_few_people(run, photo):
    photo("few/a/1.png", 1)
    assert "at least two" in run("fit few --model=m --recipe=mean", status=1).err
    photo("few/b/1.png", 2)
    assert run("fit few --model=m --recipe=mean").err.count("\n") == 3
    for shot in range(4):
        photo(f"more/{shot}.png", 2, shot)
    assert "cannot tell strangers apart" in run("enroll --model=m --label=b more").err


def test_enroll_then_remove(run, model, photo):
    shutil.rmtree("photos")
    for shot in range(3):
        photo(f"{shot}.png", 50, shot)
    assert run("identify --model=m 2.png").column("label") == [""]
    run("enroll --model=m --label=Zoë 0.png 1.png")
    assert run("identify --model=m 2.png").column("label") == ["Zoë"]
    assert run("info --model=m").rows[0] == {"label": "Zoë", "images": "2"}
    run(f"remove --model=m {unicodedata.normalize('NFD', 'Zoë')} p3")
    assert run("identify --model=m 2.png").column("label") == [""]
    assert len(run("info --model=m").rows) == 11


def test_a_refused_or_repeated_change_keeps_the_file(run, model):
    before = model.read_bytes()
    assert "Skipped 36 images" in run("enroll --model=m photos").err
    assert "same image is of 'p1'" in run("enroll --model=m --label=x photos/p1", status=1).err
    assert "does not know 'x'" in run("remove --model=m p1 x", status=1).err
    everyone = " ".join(f"p{person}" for person in range(1, 12))
    assert "at least two" in run(f"remove --model=m {everyone}", status=1).err
    assert model.read_bytes() == before


def test_long_integer_labels_stay_exact(run, photo):
    first = 987654321098765431
    np.savez("set.npz", images=[portrait(n, 0) for n in range(9)], labels=first + np.arange(9))
    run("fit set.npz --model=m --recipe=mean")
    photo("new.png", 50)
    assert "whole numbers" in run("enroll --model=m --label=007 new.png", status=1).err
    run(f"enroll --model=m --label={first - 1} new.png")
    run(f"remove --model=m {first + 1}")
    assert fkjax.load("m").classes.tolist() == [first - 1, first, *range(first + 2, first + 9)]
    assert run("identify --model=m new.png").column("label") == [str(first - 1)]


@pytest.mark.parametrize("name", ["sixteen", "few_lopsided"])
def test_the_commands_take_a_released_model_whose_thresholds_fail(run, photo, caplog, name):
    shutil.copy(FOLDER / "thresholds" / f"{name}.fkjax", "m")
    for shot in range(3):
        photo(f"1/{shot}.png", fkjax.load_sample().images[15 + shot])
    refused, info = name == "few_lopsided", run("info --model=m")
    said = "cannot tell strangers apart" if refused else "measured anew"
    assert (info.err + caplog.text).count(said) == 1 and info.column("label")[:2] == ["0", "1"]
    assert (said in run("identify --model=m 1", status=int(refused)).err) == refused
    run("enroll --model=m --label=1 1")
    caplog.clear()
    result = run("identify --model=m 1")
    assert said not in result.err + caplog.text and len(result.rows) == 3
