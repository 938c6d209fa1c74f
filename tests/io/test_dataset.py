import bz2
import re

import numpy as np
import pytest
import scipy.io
from PIL import Image

from fkjax.images.align import align, eye_places
from fkjax.io import limits
from fkjax.io.dataset import load_dataset
from fkjax.io.embeddings import load_embeddings
from fkjax.io.intake import Intake
from fkjax.io.pixels import resize
from fkjax.io.probes import stream_probes


@pytest.fixture
def write(tmp_path, rng):
    def save(name, pixels=None, **options):
        pixels = rng.integers(256, size=(12, 10), dtype=np.uint8) if pixels is None else pixels
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(tmp_path / name, **options)
        return pixels

    return save


def test_folders_in_any_lossless_format(tmp_path, write):
    pixels = write("007/a.PGM")
    write("Zoë/deep.png", pixels.astype(np.uint16))
    write("Zoë/rgba.png", np.dstack([pixels] * 3 + [np.full_like(pixels, 255)]))
    for mode in ("P", "CMYK"):
        Image.fromarray(pixels).convert(mode).save(tmp_path / f"Zoë/x.{mode}", format="TIFF")
    (tmp_path / ".hidden").touch()
    (tmp_path / "README").write_text("Faces")
    data = load_dataset(tmp_path)
    assert data.labels.tolist() == ["007"] + ["Zoë"] * 4
    np.testing.assert_array_equal(data.images, [pixels] * 5)
    assert "Skipped 2" in data.notes[0] and "labels differ" in data.notes[1]


def test_exif_rotation_and_mixed_sizes(tmp_path, write):
    exif = Image.Exif()
    exif[274] = 6
    expected = [write("a/1.png"), np.rot90(write("a/2.png", exif=exif), -1)]
    data = load_dataset(tmp_path)
    np.testing.assert_array_equal(data.images, [resize(image, (88, 72)) for image in expected])
    assert data.preprocessing.size == (88, 72)


@pytest.mark.parametrize(
    ("names", "flag", "options"),
    [
        (["a_1.png", "b_1.png"], "--pattern", {"pattern": "^(.+)_"}),
        (["a/1.png", "b/1.png", "cover.png"], "--layout", {"layout": "folders"}),
        (["a/x/1.png", "b/x/1.png"], "--layout", {"layout": "folders"}),
    ],
)
def test_an_ambiguous_layout_names_its_flag(tmp_path, write, names, flag, options):
    for name in names:
        write(name)
    with pytest.raises(ValueError, match=flag):
        load_dataset(tmp_path)
    assert load_dataset(tmp_path, **options).labels.tolist() == ["a", "b"]
    assert set(load_dataset(tmp_path, label="c").labels) == {"c"}


def test_damage_is_named_and_probes_match(tmp_path, write):
    write("a/1.png")
    (tmp_path / "a/2.png").write_bytes((tmp_path / "a/1.png").read_bytes()[:60])
    with pytest.raises(ValueError, match=r"2\.png \(damaged"):
        load_dataset(tmp_path)
    data = load_dataset(tmp_path, skip_unusable=True, size=(6, 5))
    good, bad = stream_probes(tmp_path, Intake(data.preprocessing))
    np.testing.assert_array_equal(data.images, [good.image])
    assert "2.png" in data.notes[0] and "damaged" in bad.problem


@pytest.mark.parametrize(("limit", "advice"), [("MAX_PIXELS", "smaller"), ("MAX_BYTES", "--size")])
def test_limits(tmp_path, write, monkeypatch, limit, advice):
    write("a/1.png")
    monkeypatch.setattr(limits, limit, 100)
    with pytest.raises(ValueError, match=advice):
        load_dataset(tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        "path,label,split\na/1.png,007,train\na/2.png,007,test",
        "\ufeffFaces;;\r\n\r\nSet;Person;File name\r\nTEST;007;a\\2.png\r\n;;\r\nTrain;007;a/1.png",
        'train\tfile\tlabel\n1\t"a/1.png"\t007 \n0\ta/2.png\t007\n',
    ],
)
def test_manifests(tmp_path, write, text):
    images = [write("a/1.png"), write("a/2.png")]
    (tmp_path / "m.csv").write_bytes(text.encode())
    data = load_dataset(tmp_path / "m.csv")
    np.testing.assert_array_equal(data.images, images)
    assert (data.labels.tolist(), data.train.tolist()) == (["007"] * 2, [True, False])


@pytest.mark.parametrize(
    ("row", "cause"), [("1.png,1.2E+17", "spreadsheet"), ("1.png,A,B", "Quote"), ("2,A", "missing")]
)
def test_bad_manifests(tmp_path, write, row, cause):
    write("1.png")
    (tmp_path / "m.csv").write_text(f"path,label\n{row}")
    with pytest.raises(ValueError, match=f"line 2.*{cause}"):
        load_dataset(tmp_path / "m.csv")


@pytest.mark.parametrize(
    "text",
    [
        "p 1  300.5 350 520 390 \n",
        "\ufeffEyes\r\na\\P 1.png;520;390;300,5;350;1;2\r\n",
        "name,x1,x2,y1,y2\np 1,300.5,520,350,390",
    ],
)
def test_eye_lists_align_without_aliasing(tmp_path, write, text):
    y, x = np.mgrid[:900, :800]
    write("a/p 1.tif", (x + 2 * y + 500 * (-1) ** x).astype(np.float32))
    (tmp_path / "eyes.txt").write_bytes(text.encode())
    data = load_dataset(tmp_path, eyes=tmp_path / "eyes.txt")
    expected = align(x + 2 * y, np.array([[300.5, 350], [520, 390]]))
    np.testing.assert_allclose(data.images[0], expected, atol=1)


def test_eyes_already_in_place_change_nothing(tmp_path, write, rng):
    pixels = write("1.png", rng.integers(256, size=(88, 72), dtype=np.uint8))
    eyes = ",".join(map(str, np.ravel(eye_places((88, 72)))))
    (tmp_path / "m.csv").write_text(f"path,label,x1,y1,x2,y2\n1.png,a,{eyes}")
    np.testing.assert_allclose(load_dataset(tmp_path / "m.csv").images[0], pixels, atol=0.02)


def test_two_sensors(tmp_path, write, rng):
    heat = rng.integers(30000, 30040, (12, 10), np.uint16)
    pair = np.dstack([write("vis/a/1.png"), write("ir/a/1.tif", heat)])
    (tmp_path / "m.csv").write_text("label,ir,vis\na,ir/a/1.tif,vis/a/1.png")
    for path in (tmp_path, tmp_path / "m.csv"):
        data = load_dataset(path, bands=("vis", "ir"))
        (probe,) = stream_probes(path, Intake(data.preprocessing))
        np.testing.assert_array_equal([*data.images, probe.image], [pair, pair])
        assert data.labels.tolist() == ["a"]
    write("ir/a/2.tif", heat)
    with pytest.raises(ValueError, match=r"2\.tif needs one partner in band 'vis'"):
        load_dataset(tmp_path, bands=("vis", "ir"))


def test_grey_feret_sets(tmp_path, write):
    for pose in ("fa", "fb", "ba", "bj", "bd", "be", "bk", "pl"):
        write(f"00012{pose}010_930831.tif")
    write("00013fa010d_930831.tif")
    counts = [len(load_dataset(tmp_path, feret_set=name).labels) for name in (None, "A", "B")]
    assert counts == [9, 6, 7]


def test_colour_feret_eyes(tmp_path, write):
    name = "data/images/00012/00012_930831_fb_a.ppm"
    pixels = write(name)
    (tmp_path / f"{name}.bz2").write_bytes(bz2.compress((tmp_path / name).read_bytes()))
    (tmp_path / name).unlink()
    (tmp_path / "data/recordings.xml").write_text(
        f'<Recordings><Recording><URL relative="{name}.bz2"/><Subject><Application><Face>'
        '<LeftEye x="7" y="4"/><RightEye x="2" y="5"/></Face></Application></Subject>'
        "</Recording></Recordings>"
    )
    data = load_dataset(tmp_path)
    assert data.labels.tolist() == ["00012"]
    np.testing.assert_allclose(data.images[0], align(pixels, np.array([[2, 5], [7, 4]])), atol=0.01)


def test_array_files(tmp_path, rng):
    images, labels = rng.random((2, 4, 3)), [123456789012345678, 123456789012345679]
    rows = [image.ravel("F") for image in images]
    scipy.io.savemat(tmp_path / "a.mat", {"fea": rows, "gnd": labels})
    np.savez(tmp_path / "a.npz", images=images, labels=labels)
    for name in ("a.mat", "a.npz"):
        data = load_dataset(tmp_path / name, image_shape=(4, 3))
        np.testing.assert_array_equal(data.images, images)
        assert data.labels.tolist() == labels
    with pytest.raises(ValueError, match="--image_shape"):
        load_dataset(tmp_path / "a.mat")
    for bad, cause in ((images * np.nan, "NaN"), (images.astype(object), "pickled")):
        np.savez(tmp_path / "a.npz", images=bad, labels=labels)
        with pytest.raises(ValueError, match=cause):
            load_dataset(tmp_path / "a.npz")


def test_embeddings_follow_the_paths(tmp_path):
    file = tmp_path / "e.npz"
    np.savez(file, embeddings=[[1], [2]], paths=["s11/1.pgm", "s1\\1.pgm"])
    assert load_embeddings(file, ["x/s1/1.pgm", "x/s11/1.pgm"]).tolist() == [[2], [1]]
    with pytest.raises(ValueError, match=re.escape("2.pgm")):
        load_embeddings(file, ["x/s1/2.pgm"])


def test_labels_that_look_alike_are_refused(tmp_path, write):
    write("1.png")
    (tmp_path / "m.csv").write_bytes("path,label\n1.png,A B\n1.png,A\xa0B".encode())
    with pytest.raises(ValueError, match="differ only in spaces"):
        load_dataset(tmp_path / "m.csv")
