"""A row of an embeddings file or an eye list goes to the file that it names, and to no other."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from fkjax.io.dataset import load_dataset
from fkjax.io.decode import read_image
from fkjax.io.embeddings import EmbeddingFile, load_embeddings
from fkjax.io.entries import Entry
from fkjax.io.eye_list import EyeList
from fkjax.io.intake import Intake
from fkjax.io.preprocessing import Preprocessing
from fkjax.io.row_check import KnownImages

NAMES = [f"{person}/{shot}.png" for person in "ab" for shot in range(3)]
VECTORS = np.arange(6, dtype=np.float32)[:, None]
TRAINED = [0, 1, 3, 4]
REFUSED = "belongs to|no row of its own"


@pytest.fixture(autouse=True)
def write(tmp_path, monkeypatch, rng):
    def save(folder, names):
        for name in names:
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(rng.integers(256, size=(12, 10), dtype=np.uint8)).save(
                Path(folder, name)
            )

    monkeypatch.chdir(tmp_path)
    save("set", NAMES)
    Path("far").mkdir()
    return save


def with_model(file="far/e.npz", names=NAMES, vectors=VECTORS):
    """Returns a function that gives a probe's vector, for a model trained on part of the set."""
    np.savez(file, embeddings=vectors, paths=names)
    images = np.stack([read_image(Path("set", NAMES[at])).pixels[..., None] for at in TRAINED])
    table = EmbeddingFile(file, KnownImages(images, VECTORS[TRAINED], Intake(Preprocessing())))
    return lambda path: table.of(path, read_image(path).pixels).item()


def eyes(file, image):
    return EyeList(file).attach(Entry((Path(image),))).eyes


def write_eyes(file, names):
    Path(file).write_text("".join(f"{name} {at} 5 9 5\n" for at, name in enumerate(names)))


@pytest.mark.parametrize("present", [NAMES[:1], NAMES[2:3], NAMES])
def test_a_model_knows_that_another_folder_is_not_its_set(write, present):
    write("door", present)
    vector = with_model()
    for name in present:
        with pytest.raises(ValueError, match=REFUSED):
            vector(f"door/{name}")
    assert [vector(f"set/{name}") for name in NAMES] == list(range(6))


def test_a_set_may_be_copied_or_moved():
    vector = with_model()
    shutil.copytree("set", "copy")
    Path("set").rename("moved")
    assert [vector(f"{root}/b/2.png") for root in ("copy", "moved")] == [5, 5]


def test_a_set_that_was_split_is_refused_with_a_remedy_that_works():
    for name in NAMES[2::3]:
        os.renames(Path("set", name), Path("test", name))
    with pytest.raises(ValueError, match=r"such as '\.\./test/a/2\.png'"):
        with_model()("test/a/2.png")
    names = [f"../{'set' if at in TRAINED else 'test'}/{name}" for at, name in enumerate(NAMES)]
    assert with_model(names=names)("test/a/2.png") == 2


def test_a_set_beside_the_lists_folder_vouches_for_its_copies_alone(write):
    write("away/door", NAMES[2:3])
    shutil.copytree("set/b", "away/some/b")
    assert with_model("far/set.npz")("away/some/b/2.png") == 5
    with pytest.raises(ValueError, match=r"belongs to .*set"):
        load_embeddings("far/set.npz", ["away/door/a/2.png"])


def test_a_copy_of_a_file_in_the_set_beside_the_list_keeps_its_row():
    shutil.copytree("set/b", "far/some/b")
    assert with_model("e.npz")("far/some/b/2.png") == 5


def test_a_training_file_that_was_overwritten_loses_its_row(write):
    vector = with_model("set/e.npz")
    write("set", NAMES[:1])
    with pytest.raises(ValueError, match="other pixels"):
        vector("set/a/0.png")


def test_probes_may_have_a_file_of_their_own(write):
    write("door", NAMES)
    write("street", NAMES[:2])
    vector = with_model(vectors=VECTORS + 10)
    with pytest.raises(ValueError, match=REFUSED):
        vector("street/a/0.png")
    assert vector("door/a/0.png") == 10


@pytest.mark.parametrize("file", ["e.npz", "far/e.npz", "set/e.npz"])
@pytest.mark.parametrize("absolute", [False, True])
def test_a_data_sets_own_paths_serve(tmp_path, file, absolute):
    data = load_dataset(tmp_path / "set" if absolute else "set")
    np.testing.assert_array_equal(with_model(file, data.paths)("set/a/2.png"), 2)
    np.testing.assert_array_equal(load_embeddings(file, data), VECTORS)


def test_rows_of_an_array_file_are_checked_too(rng):
    images, others = rng.random((2, 6, 12, 10))
    np.savez("set/a.npz", images=images)
    Path("door").mkdir()
    np.savez("door/a.npz", images=others)
    np.savez("far/e.npz", embeddings=VECTORS, paths=[f"a.npz#{at}" for at in range(6)])
    training = KnownImages(images[:4, ..., None], VECTORS[:4], Intake(Preprocessing()))
    table = EmbeddingFile("far/e.npz", training)
    assert table.of("set/a.npz#5", images[5]) == 5
    with pytest.raises(ValueError, match=REFUSED):
        table.of("door/a.npz#4", others[4])


@pytest.mark.parametrize(
    ("home", "prefix"), [(".", ""), ("set", ""), (".", "set/"), ("far", "../set/")]
)
def test_a_list_in_or_beside_its_set_lends_nothing(write, home, prefix):
    write(f"door/{prefix.lstrip('./')}", NAMES[:2])
    stranger = f"door/{prefix.lstrip('./')}a/1.png"
    names = [prefix + name for name in NAMES]
    np.savez(f"{home}/e.npz", embeddings=VECTORS, paths=names)
    write_eyes(f"{home}/eyes.txt", names)
    assert eyes(f"{home}/eyes.txt", "set/a/1.png") == (1, 5, 9, 5)
    with pytest.raises(ValueError, match=REFUSED):
        load_embeddings(f"{home}/e.npz", [stranger])
    if ".." not in prefix:
        with pytest.raises(ValueError, match=r"belongs to .*set"):
            eyes(f"{home}/eyes.txt", stranger)


def test_a_name_that_fits_two_files_is_refused(write):
    write_eyes("far/eyes.txt", ["0"])
    with pytest.raises(ValueError, match="fits both"):
        load_dataset("set", eyes="far/eyes.txt")


def test_an_extension_tells_files_apart_unless_one_is_a_converted_copy(write):
    write("set", ["a/0.bmp"])
    Image.open("set/a/1.png").save("set/a/1.bmp")
    write_eyes("eyes.txt", ["a/0.png", "a/1"])
    assert [eyes("eyes.txt", f"set/a/{name}")[0] for name in ("0.png", "1.png", "1.bmp")] == [
        0,
        1,
        1,
    ]
    with pytest.raises(ValueError, match=r"also fits .*0\.png"):
        eyes("eyes.txt", "set/a/0.bmp")
    write_eyes("eyes.txt", ["a/0.png", "a/0.bmp"])
    assert eyes("eyes.txt", "set/a/0.bmp")[0] == 1
