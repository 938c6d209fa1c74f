"""compare, cluster and embed, and a background, on one small model with a metric."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import fkjax
from fkjax import cli, compile_cache, recipes
from fkjax.cli import probe_stream
from fkjax.io.embeddings import load_embeddings
from tests.nearest_mean import portrait

SMALL = fkjax.FaceKernel(
    "small",
    (fkjax.Part(fkjax.maps.Intensity(1), features=0, whole=1.0),),
    discriminant=recipes.default().discriminant,
    size=(32, 24),
)


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """A model of the people 0 and 1, with a background of 20 others."""
    folder = tmp_path_factory.mktemp("metric")
    for name, people in (("two", range(2)), ("others", range(100, 120))):
        images = [portrait(person, shot) for person in people for shot in range(2)]
        np.savez(folder / name, images=images, labels=np.repeat(people, 2))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr(compile_cache, "enable", lambda: None)
        patch.setitem(recipes.NAMED, "default", lambda: SMALL)
        flags = "--model=m", "--background=others.npz", "--nogallery_teaches"
        assert not cli.main(["fit", "two.npz", *flags])
    return folder / "m"


@pytest.fixture
def metric(photo, fitted):
    """The model, and strangers in a/ and b/. The files 0, 1 and 3 of both show the same person."""
    for at, person in enumerate((50, 51, 60, 53)):
        photo(f"a/{at}.png", 50 + at, 0)
        photo(f"b/{at}.png", person, 1)
    return fkjax.load(shutil.copy(fitted, "m"))


def test_a_background_is_counted_and_lets_one_person_remain(run, metric):
    assert metric.background.alone
    run("remove --model=m 0")
    result = run("info --model=m")
    assert result.column("label") == ["1"] and "40 images of 20 people" in result.err
    assert "--background" in run("remove --model=m 1", status=1).err


def test_an_unusable_image_loses_only_its_own_pair(run, metric, monkeypatch):
    monkeypatch.setattr(probe_stream, "_BATCH_IMAGES", 4)
    expected = fkjax.compare(metric, *(sorted(Path(side).iterdir()) for side in "ab"))
    Path("a/1.png").write_bytes(b"")
    result = run("compare --model=m a b", status=1)
    assert result.column("second") == ["b/0.png", "b/2.png", "b/3.png"]
    assert result.column("same") == ["true", "false", "true"] and "a/1.png: damaged" in result.err
    printed = np.float64(result.column("score"))
    np.testing.assert_allclose(printed, expected.scores[[0, 2, 3]], atol=1e-5)
    Path("a/1.png").unlink()
    result = run("compare --model=m a b", status=1)
    assert "3 images in a" in result.err and not result.out


def test_one_image_against_many(run, metric, photo):
    photo("blank.png", np.zeros((32, 24), np.uint8))
    for line in ("a/1.png b", "b a/1.png"):
        same = run(f"compare --model=m {line}").column("same")
        assert same == ["false", "true", "false", "false"]
    run("compare --model=m --check a/1.png b/1.png")
    result = run("compare --model=m --check a/1.png b/1.png blank.png", status=3)
    assert result.out.endswith("a/1.png,blank.png,,false\n")


def test_cluster_groups_across_batches(run, metric, photo, monkeypatch):
    monkeypatch.setattr(probe_stream, "_BATCH_IMAGES", 4)
    photo("b/blank.png", np.zeros((32, 24), np.uint8))
    result = run("cluster --model=m a b")
    assert result.column("group") == [*"01230143", ""] and "8 images in 5 groups" in result.err


def test_embed_writes_a_private_file_that_embeddings_reads(run, metric):
    Path("out").mkdir()
    Path("a/1.png").write_bytes(b"")
    run("embed --model=m --out=out/e.npz a b a/0.png", status=1)
    files = ["b/1.png", "a/2.png", "a/0.png"]
    found = load_embeddings("out/e.npz", files)
    np.testing.assert_allclose(found, fkjax.embed(metric, files), atol=1e-5)
    assert Path("out/e.npz").stat().st_mode & 0o777 == 0o600
    before = Path("out/e.npz").read_bytes()
    assert "--overwrite" in run("embed --model=missing --out=out/e.npz b", status=1).err
    run("embed --model=m --out=out/e.npz --overwrite a/1.png", status=1)
    assert Path("out/e.npz").read_bytes() == before


def test_a_model_without_a_metric_is_refused_before_any_image(run, model):
    for line in ("compare a b", "cluster a", "embed a --out=e.npz"):
        result = run(f"{line} --model=m", status=1)
        assert "no metric" in result.err and not result.out


def test_a_rate_needs_no_refit(run, metric, photo):
    photo("known/0/new.png", 0)
    for line, column, no in (
        ("identify known", "label", ""),
        ("verify known", "accepted", "false"),
        ("compare a/0.png b/0.png", "same", "false"),
        ("evaluate known", "accepted_right", "0.0"),
    ):
        assert run(f"{line} --model=m").column(column) != [no]
        assert run(f"{line} --model=m --false_accept_rate=1e-12").column(column) == [no]


def test_a_doubtful_photo_is_named_once_by_its_path(
    run, metric, fitted, photo, caplog, monkeypatch
):
    photo("wrong.png", 0)
    said = run("enroll --model=m --label=1 wrong.png").err
    assert said.count("looks like") == 1 and "wrong.png is labelled 1, but looks like 0" in said
    assert "model's image 3 of 1 looks like 0" in run("info --model=m").err
    assert "looks like" not in run("enroll --model=m --label=7 a/0.png").err
    for shot in range(2):
        photo(f"set/0/{shot}.png", 0, shot)
        photo(f"set/1/{shot}.png", 1, shot)
    shutil.copy("wrong.png", "set/1")
    monkeypatch.setitem(recipes.NAMED, "default", lambda: SMALL)
    shutil.copy(fitted.with_name("others.npz"), ".")
    said = run("fit set --model=new --background=others.npz --nogallery_teaches").err
    assert said.count("set/1/wrong.png is labelled '1'") == 1 and "looks like" not in caplog.text
