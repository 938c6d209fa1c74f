import tracemalloc
import zipfile

import numpy as np
import pytest
from PIL import Image
from scipy import sparse
from scipy.io import savemat

from fkjax.io import limits
from fkjax.io.dataset import load_dataset
from fkjax.io.embeddings import load_embeddings
from fkjax.io.intake import Intake
from fkjax.io.preprocessing import Preprocessing
from fkjax.io.probes import stream_probes

IMAGES = np.random.default_rng(0).integers(256, size=(5, 8, 8), dtype=np.uint8)
ROWS = IMAGES.swapaxes(1, 2).reshape(5, 64)
LABELS = [1, 1, 2, 2, 3]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def probes(file):
    return [probe.image for probe in stream_probes(file, Intake(Preprocessing()))]


@pytest.mark.parametrize(
    "variables",
    [
        {"X": ROWS, "Y": np.c_[LABELS].astype(float)},
        {"X": ROWS.T, "y": LABELS},
        {"fea": ROWS.T, "gnd": LABELS, "X": ROWS[:2]},
        {"fea": sparse.csc_array(ROWS.astype(float)), "gnd": LABELS},
        {"x": IMAGES.transpose(1, 2, 0), "label": LABELS},
        {"images": IMAGES, "labels": LABELS},
    ],
)
def test_mat_layouts(variables):
    savemat("a.mat", variables)
    data = load_dataset("a.mat")
    np.testing.assert_array_equal([data.images, probes("a.mat")], [IMAGES, IMAGES])
    assert data.labels.tolist() == LABELS


@pytest.mark.parametrize("dtype", [object, str])
def test_names_in_a_mat_file(dtype):
    names = ["Ann", "Ann", "Zoë", "Zoë", "Li"]
    savemat("a.mat", {"X": ROWS, "Y": np.array(names, dtype)})
    assert load_dataset("a.mat").labels.tolist() == names


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"X": np.eye(4), "Y": LABELS[:4]}, "both the first and the last axis"),
        ({"X": ROWS, "data": ROWS, "Y": LABELS}, "one array of images.*X, data"),
        ({"X": ROWS, "Y": LABELS[:4]}, "4 labels"),
        ({"X": ROWS, "Y": np.eye(5)}, "one label for each image"),
        ({"X": ROWS * 1j, "Y": LABELS}, "real numbers"),
        ({"X": ROWS}, "one array of labels"),
    ],
)
def test_a_doubtful_mat_file_is_refused(variables, cause):
    savemat("a.mat", variables)
    with pytest.raises(ValueError, match=cause):
        load_dataset("a.mat")


def test_version_7_3_is_named(tmp_path):
    head = b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM"
    (tmp_path / "a.mat").write_bytes(head.ljust(512) + b"\x89HDF\r\n\x1a\n")
    with pytest.raises(ValueError, match=r"v7\.3"):
        load_dataset("a.mat")


@pytest.mark.parametrize(
    ("images", "labels"), [("a", "a_labels"), ("X_train", "y_train"), ("images", "labels")]
)
def test_npy_labels_lie_beside_the_images(images, labels):
    np.save(images, IMAGES)
    with pytest.raises(ValueError, match="--label"):
        load_dataset(f"{images}.npy")
    assert load_dataset(f"{images}.npy", label="Ann").labels.tolist() == ["Ann"] * 5
    np.save(labels, LABELS)
    data = load_dataset(f"{images}.npy")
    np.testing.assert_array_equal(data.images, IMAGES)
    assert data.labels.tolist() == LABELS


def test_an_npy_file_may_be_one_image_or_have_its_channels_first():
    colour = np.stack([IMAGES, IMAGES // 2, IMAGES // 3], axis=3)
    for stored, expected in [
        (IMAGES[0], IMAGES[:1]),
        (colour[0], colour[:1]),
        (colour.transpose(0, 3, 1, 2), colour),
    ]:
        np.save("a.npy", stored)
        np.testing.assert_array_equal(load_dataset("a.npy", label="Ann").images, expected)
    np.save("a.npy", np.arange(20 * 256).reshape(20, 256))
    with pytest.raises(ValueError, match="one image, or a flattened image in each row"):
        probes("a.npy")
    for shape, count in ((20, 256), 1), ((16, 16), 20):
        assert load_dataset("a.npy", label="Ann", image_shape=shape).images.shape == (count, *shape)


def write_header(stream, shape):
    header = {"descr": "|u1", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(stream, header)


@pytest.mark.parametrize("shape", [(1, 20_000, 20_000), (1, 4 * 10**8), (1, 99, 99, 10**5)])
def test_huge_numpy_images_are_refused_from_their_headers(tmp_path, shape):
    np.savez("a.npz", labels=[1])
    np.save("a_labels.npy", [1])
    with zipfile.ZipFile("a.npz", "a") as archive, archive.open("images.npy", "w") as stream:
        write_header(stream, shape)
    with (tmp_path / "a.npy").open("wb") as stream:
        write_header(stream, shape)
    for name in "a.npz", "a.npy":
        with pytest.raises(ValueError, match="over the limit"):
            load_dataset(name, size=(8, 8))


def test_huge_embeddings_are_refused_from_their_header():
    with zipfile.ZipFile("e.npz", "w") as archive, archive.open("embeddings.npy", "w") as stream:
        write_header(stream, (20_000, 20_000))
    with pytest.raises(ValueError, match="over the limit"):
        load_embeddings("e.npz", ["a.png"])


def test_huge_sparse_images_are_refused_before_they_are_made_dense():
    savemat("a.mat", {"X": sparse.csc_array((4 * 10**8, 1)), "Y": [1]})
    tracemalloc.start()
    with pytest.raises(ValueError, match="over the limit"):
        load_dataset("a.mat")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**25


def test_a_set_counts_at_the_size_that_it_will_have(monkeypatch):
    np.savez("a.npz", images=IMAGES, labels=LABELS)
    monkeypatch.setattr(limits, "MAX_BYTES", 2 * IMAGES.size)
    with pytest.raises(ValueError, match="--size"):
        load_dataset("a.npz")
    assert load_dataset("a.npz", size=(4, 4)).images.shape == (5, 4, 4)


def test_npy_files_are_a_folders_images_unless_it_has_others(tmp_path, rng):
    frames = 300 + rng.random((2, 12, 10), np.float32)
    for name, frame in zip("ab", frames, strict=True):
        for band in "visible", "thermal":
            (tmp_path / band / name).mkdir(parents=True)
            np.save(tmp_path / band / name / "1.npy", frame)
        Image.new("L", (10, 12), ord(name)).save(tmp_path / "visible" / name / "1.png")
    np.testing.assert_array_equal(load_dataset(tmp_path / "thermal").images, frames)
    assert load_dataset(tmp_path / "visible").images.max(axis=(1, 2)).tolist() == [97, 98]
    both = load_dataset(tmp_path, bands=("thermal", "visible"))
    np.testing.assert_array_equal(both.images[..., 0], frames)
    assert both.images[..., 1].max(axis=(1, 2)).tolist() == [97, 98]
