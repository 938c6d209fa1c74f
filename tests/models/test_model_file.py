import concurrent.futures
import dataclasses
import json
import signal
import subprocess
import sys
import time
import zipfile

import numpy as np
import pytest

import fkjax
from fkjax.io import limits
from fkjax.io.preprocessing import Preprocessing
from fkjax.models import model_file
from fkjax.savable import from_plain, to_plain
from tests.nearest_mean import NearestMean, portrait

IMAGES = np.stack([portrait(person, shot) for person in range(4) for shot in range(2)])
LIMITS = {"false_accept_rate": 0.01, "tries": 4, "curve": [], "pairs": None}
LIMITS |= {"offsets": [0] * 4, "scales": [1] * 4}


def fit(people=("a", "b", "c", "d"), **options):
    return fkjax.fit(IMAGES, np.repeat(people, 2), **{"recipe": NearestMean(), **options})


@pytest.fixture
def file(tmp_path):
    fkjax.save(fit(), tmp_path / "m.fkjax")
    return tmp_path / "m.fkjax"


def rewrite(file, header=None, **arrays):
    with zipfile.ZipFile(file) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["fkjax-model.json"] = json.dumps(
        json.loads(members["fkjax-model.json"]) | (header or {})
    )
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            with archive.open(name, "w") as stream:
                if name[:-4] in arrays:
                    np.save(stream, arrays[name[:-4]])
                else:
                    stream.write(content if isinstance(content, bytes) else content.encode())


@pytest.mark.parametrize(
    "people", [["007", "7", " Zoë", "=王"], [10**17 + n for n in (1, 2, 3, 9 * 10**17 - 1)]]
)
@pytest.mark.parametrize("rate", [0.05, None])
def test_everything_comes_back(tmp_path, people, rate):
    steps = Preprocessing((32, 24), "detect", bands=("visible",))
    model = fit(people, false_accept_rate=rate, preprocessing=steps)
    fkjax.save(model, tmp_path / "m")
    loaded = fkjax.load(tmp_path / "m")
    assert fkjax.predict(loaded, IMAGES[::2]).tolist() == people
    np.testing.assert_array_equal(fkjax.scores(loaded, IMAGES), fkjax.scores(model, IMAGES))
    assert (loaded.recipe, loaded.thresholds) == (model.recipe, model.thresholds)
    assert loaded.preprocessing == steps


@pytest.mark.parametrize("name", fkjax.recipes.NAMED)
def test_every_named_recipe_is_plain_data(name):
    recipe = fkjax.recipes.NAMED[name]()
    assert from_plain(json.loads(json.dumps(to_plain(recipe))), {}) == recipe


def test_a_link_still_leads_to_the_model(file):
    link = file.with_name("link")
    link.symlink_to(file)
    fkjax.save(fit(list("wxyz")), link)
    assert link.is_symlink() and fkjax.load(file).classes[0] == "w"


def test_a_users_function_is_asked_for_by_name(file):
    fkjax.save(fit(recipe=NearestMean(function=np.sqrt)), file)
    with pytest.raises(ValueError, match="custom="):
        fkjax.load(file)
    assert fkjax.load(file, custom={"sqrt": np.sqrt}).recipe.function is np.sqrt


def test_truncated_damaged_and_foreign_files(file):
    whole = file.read_bytes()
    middle = len(whole) // 2
    flipped = whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]
    for content in (whole[:100], whole[:middle], whole[:-1], flipped):
        file.write_bytes(content)
        with pytest.raises(ValueError, match="truncated or damaged"):
            fkjax.load(file)
    np.savez(file.with_name("other.npz"), images=IMAGES)
    for content in (b"", b"path,label\n", file.with_name("other.npz").read_bytes()):
        file.write_bytes(content)
        with pytest.raises(ValueError, match="not an fkjax model"):
            fkjax.load(file)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"header": {"format": 3, "arrays": None}}, "format 3, which is newer"),
        ({"header": {"recipe": {"type": "Future", "fields": {}}}}, "does not know.*Future"),
        ({"header": {"thresholds": {"identify": 1}}}, "damaged"),
        ({"classes": np.array(list("abcd"), dtype=object)}, "damaged.*pickle"),
        ({"header": {"doubts": {"images": [-1], "resembled": [0], "twins": []}}}, "its doubts"),
        ({"header": {"doubts": {"images": [0, 1], "resembled": [2], "twins": []}}}, "its doubts"),
        ({"header": {"doubts": {"images": [], "resembled": [], "twins": [[0, 4]]}}}, "its doubts"),
        ({"header": {"thresholds": LIMITS | {"curve": [0.5]}}}, "thresholds are incomplete"),
        ({"header": {"thresholds": LIMITS | {"scales": [1]}}}, "thresholds and classes"),
        ({"classes": np.array(list("abc"))}, "do not agree"),
    ],
)
def test_a_file_that_cannot_be_trusted(file, changes, cause):
    rewrite(file, **changes)
    with pytest.raises(ValueError, match=cause):
        fkjax.load(file)


def test_the_size_limit_holds_for_reading_and_writing(file, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 1000)
    for action in (lambda: fkjax.load(file), lambda: fkjax.save(fit(), file)):
        with pytest.raises(ValueError, match="over the limit"):
            action()


def test_a_failed_write_leaves_the_old_model_and_no_draft(file):
    before = file.read_bytes()
    with pytest.raises(ValueError, match="pickle"):
        fkjax.save(dataclasses.replace(fit(), classes=np.array([print])), file)
    with pytest.raises(ValueError, match="exists"):
        fkjax.save(fit(list("wxyz")), file, overwrite=False)
    assert file.read_bytes() == before and not list(file.parent.glob(".*.part"))


KILLED_WRITER = """
import os, signal, sys
from fkjax.io.atomic import replacing
with replacing(sys.argv[1], mode=0o600) as stream:
    stream.write(b"Half a model")
    stream.flush()
    os.kill(os.getpid(), signal.SIGKILL)
"""


def test_remove_leaves_nothing_of_the_person_even_after_a_killed_write(tmp_path):
    def held():
        with zipfile.ZipFile(file) as archive:
            content = b"".join(archive.read(name) for name in archive.namelist())
        return [part in content for part in (*traces, "Cy".encode("utf-32-le"))]

    file, model = tmp_path / "m", fit(["Ann", "Bob", "Cy", "Quentin"], recipe=fkjax.recipes.pca())
    features = np.asarray(model.fitted.discriminant.solution.neighbours.points)[0, 3]
    image, name = model.gallery.faces.images[6], "Quentin".encode("utf-32-le")
    traces = image.tobytes(), features.tobytes(), name
    fkjax.save(model, file)
    assert held() == [True] * 4
    killed = subprocess.run([sys.executable, "-c", KILLED_WRITER, file])
    assert killed.returncode == -signal.SIGKILL and list(tmp_path.glob(".*.part"))
    model_file.update(file, lambda model: fkjax.remove(model, ["Quentin"]))
    assert [path for path in tmp_path.iterdir() if path.stat().st_size] == [file]
    assert held() == [False, False, False, True]


def test_enrolls_at_once_lose_nobody(file):
    def enroll(person):
        def change(model):
            time.sleep(0.1)
            return fkjax.enroll(model, portrait(person, 0)[None], [f"new{person}"])

        model_file.update(file, change)

    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        list(pool.map(enroll, (5, 6, 7)))
    assert fkjax.load(file).classes.tolist() == [*"abcd", "new5", "new6", "new7"]
