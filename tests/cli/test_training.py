"""How a background is read. Nothing is fitted: the tests look at what `fit` would be given."""

from pathlib import Path

import numpy as np
import pytest

from fkjax.io.pixels import AlignedFaces, resize
from fkjax.models import fitting
from tests.scenes import faces, scenes


@pytest.fixture
def given(run, monkeypatch):
    """Runs a command line as far as `fit`, and returns its keywords."""
    found = {}

    def stop(images, labels, **keywords):
        found.update(keywords, images=images)
        raise KeyboardInterrupt

    def command(line):
        run(line, status=130)
        return found

    monkeypatch.setattr(fitting, "fit", stop)
    return command


def test_the_background_has_its_own_layout_and_embeddings(run, given, people, photo):
    for person in (50, 51):
        photo(f"flat/q{person}_1.png", person)
    paths = sorted(path.as_posix() for path in Path().rglob("*.png"))
    np.savez("e.npz", paths=paths, embeddings=np.arange(38)[:, None])
    found = given("fit flat --pattern=^(.+)_ --background=photos --embeddings=e.npz --model=m")
    images, labels, vectors = found["background"]
    assert images.shape == (36, 32, 24) and labels[0] == "p0"
    assert [*found["embeddings"].ravel(), *vectors.ravel()] == list(range(38))
    line = "fit photos/p1 --label=Me --background=flat --model=m"
    assert "--background_pattern" in run(line, status=1).err
    assert given(f"{line} --background_pattern=^(.+)_")["background"][1].tolist() == ["q50", "q51"]


def test_photos_and_crops_are_framed_as_the_gallery_is(run, given, people):
    crops = faces()[:4, 0]
    np.savez("photos.npz", images=scenes(0, range(2)), labels=["a", "b"])
    np.savez("crops.npz", images=crops, labels=list("cdef"))
    found = given("fit photos.npz --background=crops.npz --model=m")
    assert isinstance(found["background"][0], AlignedFaces)
    assert np.corrcoef(found["background"][0][0].ravel(), found["images"][0].ravel())[0, 1] > 0.8
    cut = given("fit crops.npz --background=photos.npz --model=m")["background"][0][0]
    assert np.corrcoef(cut.ravel(), resize(crops[0], cut.shape).ravel())[0, 1] > 0.6
    assert "--detect" in run("fit photos --background=photos.npz --model=m", status=1).err


def test_evaluate_keeps_its_strangers_out_of_the_background(given, people, photo):
    for person in range(11):
        photo(f"others/p{person}/new.png", person)
    photo("others/alias/1.png", 11, 0)
    photo("others/q/1.png", 50)
    found = given("evaluate photos --background=others --train_per_class=1 --strangers=0.5")
    assert found["background"][1].tolist() == ["q"]
