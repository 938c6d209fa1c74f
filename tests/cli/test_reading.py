"""Every command reads pictures alike, and as Python does."""

from pathlib import Path

import numpy as np
import pytest
from absl import flags

import fkjax
from fkjax import data_flags
from fkjax.cli import usage
from tests.nearest_mean import portrait
from tests.scenes import faces, scene, scenes


@pytest.mark.parametrize("name", sorted(set(usage.COMMANDS) - {"info", "remove"}))
def test_a_command_that_reads_has_every_reading_flag(name):
    reading = flags.FlagValues()
    data_flags.define(reading)
    assert set(reading) < set(usage.COMMANDS[name].define_flags())


@pytest.mark.parametrize("training", [lambda: scenes(0), lambda: faces()[:4, 0]])
def test_whole_photos_need_no_flag_and_score_as_in_python(run, photo, training):
    for person, (known, new) in enumerate(zip(training(), scenes(2), strict=True)):
        photo(f"photos/p{person}/1.png", known)
        photo(f"new/p{person}/1.png", np.dstack([new, new // 2, new]))
    run("fit photos --model=m --recipe=mean")
    np.savez("new.npz", images=scenes(2))
    for source, images in (("new", sorted(Path("new").glob("*/*"))), ("new.npz", scenes(2))):
        printed = np.float64(run(f"identify --model=m {source}").column("score"))
        np.testing.assert_allclose(printed, fkjax.scores(fkjax.load("m"), images).max(1), atol=1e-6)
    expected = fkjax.enroll(fkjax.load("m"), "new/p1/1.png", "p1").gallery.faces.images
    run("enroll --model=m --label=p1 new/p1")
    np.testing.assert_array_equal(fkjax.load("m").gallery.faces.images, expected)


def test_evaluate_aligns_and_says_what_it_left_out(run, photo):
    for shot in (0, 2):
        for person, image in enumerate(scenes(shot)):
            photo(f"photos/p{person}/{shot}.png", image)
    photo("photos/p0/wall.png", scene())
    line = "evaluate photos --recipe=mean --train_per_class=1 --repeats=1"
    result = run(line)
    assert "1 of 9 images left out" in result.err and result.column("known_images") == ["4"]
    assert run(f"{line} --nodetect").column("known_images") == ["5"]


def test_one_set_of_flags_serves_every_command(run, photo):
    for person in range(8):
        for shot, folder in enumerate(("set", "new")):
            photo(f"{folder}/p{person}_{shot}.png", person, shot)
    reading = "--model=m --pattern=^(.+)_ --size=16x12 --colour --nodetect --skip_unusable"
    run(f"fit set --recipe=mean {reading}")
    Path("new/p0_2.png").touch()
    assert len(run(f"identify new {reading}").rows) == 8
    assert run(f"verify new {reading}").column("label") == [f"p{n}" for n in range(8)]
    run(f"verify new/p0_2.png --check {reading}", status=3)
    for command in ("explain new/p1_1.png", "evaluate new", "enroll new"):
        run(f"{command} {reading}")
    for flag in ("--nocolour", "--size=9x9", "--bands=a,b"):
        assert flag.split("=")[0] in run(f"identify new --model=m {flag}", status=1).err


def test_probes_in_flat_rows_folders_and_any_table(run, model):
    np.savez("rows.npz", images=[portrait(3, 9).ravel()])
    assert run("identify --model=m rows.npz --image_shape=32x24").column("label") == ["p3"]
    Path("list.txt").write_text("path\nphotos/p2/0.png\n")
    assert run("identify --model=m list.txt --layout=manifest").column("label") == ["p2"]
    assert run("verify --model=m photos --check").column("label")[:4] == ["p0"] * 3 + ["p1"]


def test_bands_name_the_sensors_of_a_model_fitted_on_arrays(run, photo):
    pairs = [np.dstack([portrait(n, 0), portrait(n + 50, 0)]) for n in range(8)]
    np.savez("pairs.npz", images=pairs, labels=range(8))
    run("fit pairs.npz --model=m --recipe=mean")
    photo("new/day/1.png", 3)
    photo("new/heat/1.png", 53)
    assert run("identify --model=m new --bands=day,heat").column("label") == ["3"]
