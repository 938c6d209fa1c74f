"""Whole photos are seen for what they are, and a face is aligned exactly once."""

import functools
import pickle
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import fkjax
from fkjax.io.detect import FaceCountError
from fkjax.io.pixels import resize
from fkjax.io.preprocessing import Preprocessing
from fkjax.io.splits import split
from tests.nearest_mean import NearestMean, portrait
from tests.scenes import faces, scene, scenes

WHO = np.arange(4)
ALIGNED = Preprocessing((88, 72), "detect")
RECIPE = NearestMean(size=(88, 72))


def fit(images, labels=WHO, **options):
    return fkjax.fit(images, labels, recipe=RECIPE, **options)


@functools.cache
def of_photos():
    return fit(scenes(0))


@functools.cache
def of_crops():
    return fit(faces()[:12, 0], range(12))


def load(folder, images, labels=WHO, **options):
    for at, (image, label) in enumerate(zip(images, labels, strict=True)):
        (folder / str(label)).mkdir(exist_ok=True)
        Image.fromarray(image).save(folder / str(label) / f"{at}.png")
    return fkjax.load_dataset(folder, **options)


def test_a_model_learns_the_faces_and_not_the_rooms():
    assert of_photos().preprocessing == ALIGNED
    swapped = [scene(faces()[person, 0], room=(person + 1) % 4) for person in WHO]
    assert fkjax.predict(of_photos(), swapped).tolist() == [0, 1, 2, 3]
    assert fkjax.explain(of_photos(), swapped[0]).shares.shape == (2,)


def test_folders_array_files_arrays_and_paths_give_one_gallery(tmp_path):
    data = load(tmp_path, scenes(0))
    np.savez(tmp_path / "a.npz", images=scenes(0), labels=WHO)
    stored = fkjax.load_dataset(tmp_path / "a.npz")
    assert data.preprocessing == stored.preprocessing == ALIGNED
    for images in (data.images, stored.images, data.paths):
        np.testing.assert_array_equal(
            fit(images).gallery.faces.images, of_photos().gallery.faces.images
        )


def large_crops():
    return [resize(face, (224, 184)) for face in faces()[:4, 1]]


def objects():
    return [resize(portrait(number, 0), (160, 200)) for number in range(4)]


def thermal():
    return scenes(0).astype(np.uint16) + 30_000


@pytest.mark.parametrize("images", [large_crops, objects, thermal])
def test_other_images_stay_as_they_are(images):
    model = fit(images())
    assert model.preprocessing == Preprocessing()
    expected = fkjax.scores(fit(images(), detect=False), images(), detect=False)
    np.testing.assert_array_equal(fkjax.scores(model, images()), expected)


@pytest.mark.parametrize(
    "form",
    [
        lambda photo: photo.astype(np.uint16) * 257,
        lambda photo: 0.6 + photo / 700,
        lambda photo: 150.0 + photo // 3,
        lambda photo: resize(photo, (80, 110)),
    ],
    ids=["16-bit", "hazy fractions", "hazy floats", "small"],
)
def test_other_kinds_of_photo_are_photos(form):
    assert fit(list(map(form, scenes(0)))).preprocessing == ALIGNED


def test_rooms_are_not_learned_where_most_faces_are_out_of_sight():
    photos = [*scenes(0), *(scene(room=room) for room in range(20))]
    model = fit(photos, np.tile(WHO, 6))
    assert model.preprocessing == ALIGNED and len(model.gallery.labels) == 4
    with pytest.raises(ValueError, match="exactly one face"):
        fit(np.rot90(scenes(0), axes=(1, 2)))


def test_large_crops_like_the_models_are_not_searched(monkeypatch):
    monkeypatch.setattr("fkjax.io.detect._cascade", None)
    probes = [resize(face, (224, 184)) for face in faces()[:4, 0]]
    assert fkjax.predict(of_crops(), probes).tolist() == [0, 1, 2, 3]


def test_small_crops_and_thermal_images_never_load_opencv():
    program = (
        "import sys, fkjax; from tests.nearest_mean import NearestMean\n"
        "faces = fkjax.load_sample().images[:40:10]\n"
        "for images in faces, faces.repeat(3, 1).repeat(3, 2) + 300.0:\n"
        "    fkjax.identify(fkjax.fit(images, range(4), recipe=NearestMean()), images)\n"
        "assert 'cv2' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_true_and_false_insist(tmp_path):
    rooms = fit(scenes(0), detect=False)
    assert rooms.preprocessing.align == "none"
    np.testing.assert_allclose(fkjax.scores(rooms, scenes(0)).diagonal(), 1, atol=1e-5)
    np.testing.assert_array_equal(load(tmp_path, scenes(0), detect=False).images, scenes(0))
    # Loose crops at the very size of aligned faces.
    crops = [resize(face, (88, 72)) for face in faces()[:4, 0]]
    alike = fkjax.scores(fit(crops, detect=True), scenes(0)).diagonal()
    assert alike.min() > 0.8


@pytest.mark.parametrize(
    "form",
    [
        lambda images: images[np.arange(4)],
        lambda images: np.concatenate([images[:1], images[1:]]),
        lambda images: pickle.loads(pickle.dumps(images / 256)),
        list,
    ],
    ids=["indexed", "joined", "scaled", "listed"],
)
def test_an_aligned_data_set_needs_no_preprocessing_argument(tmp_path, form):
    images = load(tmp_path, scenes(0)).images
    assert isinstance(images.mean(), np.floating)
    model = fit(form(images))
    assert model.preprocessing == ALIGNED
    expected = fkjax.scores(of_photos(), scenes(0))
    for probes in (scenes(0), form(images), np.array(images)):
        np.testing.assert_array_equal(fkjax.scores(model, probes), expected)


def test_crops_serve_a_model_of_photos_even_if_they_are_tight():
    assert fkjax.scores(of_photos(), faces()[:4, 0]).diagonal().min() > 0.8
    assert fkjax.predict(of_photos(), faces()[:4, 0, 30:105, 12:80]).tolist() == [0, 1, 2, 3]


def test_a_model_of_crops_cuts_a_photo_as_its_crops_were_cut():
    usual = [0, 2, 3, 7]  # Their own crops are framed much as the mean is.
    scores = fkjax.scores(of_crops(), scenes(0, usual))
    assert scores.argmax(1).tolist() == usual and scores.max(1).min() > 0.8
    assert fkjax.scores(of_crops(), scenes(0, usual), detect=False).max() < 0.6
    with pytest.raises(FaceCountError, match="several"):
        fkjax.predict(of_crops(), scene(*faces()[:2, 0]))


def test_in_a_mixed_folder_the_fewer_follow_the_more(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
    photos = load(tmp_path / "a", [*scenes(0)[:3], faces()[3, 0]])
    assert photos.preprocessing == ALIGNED and len(photos.images) == 4
    crops = load(tmp_path / "b", [scenes(0)[0], *faces()[1:30, 0]], range(30))
    assert crops.preprocessing.align == "none"
    assert fkjax.scores(of_crops(), crops.images[0])[0, 0] > 0.7


def test_a_photo_of_no_face_or_several_is_nobodys(caplog):
    photos = [scene(), scenes(0)[1], scene(*faces()[:2, 0])]
    assert fkjax.identify(of_photos(), photos).tolist() == [None, 1, None]
    assert "images[0]: no face" in caplog.text and "images[2]: several faces" in caplog.text
    assert fkjax.verify(of_photos(), photos, 1).tolist() == [False, True, False]
    for question in (fkjax.scores, fkjax.predict):
        with pytest.raises(FaceCountError, match=r"images\[0\]: no face"):
            question(of_photos(), photos)


def test_fit_and_enroll_leave_such_photos_out(caplog):
    model = fit([scene(), *scenes(0), scene(*faces()[:2, 0])], [7, *WHO, 0])
    np.testing.assert_array_equal(model.gallery.faces.images, of_photos().gallery.faces.images)
    assert model.classes.tolist() == [0, 1, 2, 3] and "left of 7" in caplog.text
    model = fkjax.enroll(model, [scene(), scene(faces()[4, 0])], 4)
    assert model.gallery.labels.tolist() == [0, 1, 2, 3, 4]
    assert fkjax.predict(model, scene(faces()[4, 0], room=5)).tolist() == [4]
    with pytest.raises(ValueError, match="exactly one face"):
        fkjax.enroll(model, scene(), 5)


def test_embeddings_are_left_out_with_their_photos(monkeypatch):
    monkeypatch.setattr(fkjax.recipes, "with_arrays", lambda recipe, names: recipe)
    model = fit([scene(), *scenes(0)], [0, *WHO], embeddings=np.eye(5))
    kept = model.gallery.faces.arrays["embeddings"].reshape(4, 5)
    np.testing.assert_array_equal(kept, np.eye(5)[1:])


def test_a_split_forgives_photos_that_were_left_out(tmp_path):
    images = [*scenes(0)[:2], *scenes(2)[:2], scenes(6)[0], scene()]
    data = load(tmp_path, images, [0, 1] * 3)
    assert list(data.left_out.values()) == ["1"] and "no face" in data.notes[0]
    with pytest.raises(ValueError, match="No image is left for testing"):
        split(data, train_per_class=3)
    with pytest.raises(ValueError, match="0 has 3, 1 has 2"):
        split(data, train_per_class=4)
