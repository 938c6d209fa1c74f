from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from fkjax.io.detect import FaceCountError, find_eyes, obscure_share
from fkjax.io.pixels import resize
from fkjax.io.sample import load_sample
from tests.scenes import faces, scene, scenes


def test_eyes_follow_the_face_and_faces_are_counted():
    face = load_sample().images[0]
    eyes = find_eyes(face)
    assert 28 < eyes[1, 0] - eyes[0, 0] < 42
    moved = np.pad(resize(face, (224, 184)), ((90, 20), (40, 130)), mode="edge")
    np.testing.assert_allclose(find_eyes(30000 + moved), 2 * eyes + (40, 90), atol=6)
    for image, reason in ((np.hstack([face, face]), "several"), (0 * face, "no face")):
        with pytest.raises(FaceCountError, match=reason):
            find_eyes(image)


def test_a_full_length_portraits_face_is_found():
    near = scene(faces()[0, 0])
    far = np.pad(near, ((300, 1040), (900, 880)), mode="edge")
    np.testing.assert_allclose(find_eyes(far), find_eyes(near) + np.array([900, 300]), atol=4)
    assert obscure_share(far) == pytest.approx(72**2 / far.size, rel=0.3)


def test_clutter_that_fools_one_cascade_is_no_face():
    scraps = np.random.default_rng(22).integers(40, size=(4, 5, 3))
    wall = np.block([[faces()[n, 0, y : y + 40, x : x + 44] for n, y, x in row] for row in scraps])
    with pytest.raises(FaceCountError, match="no face"):
        find_eyes(wall)


def test_threads_get_their_own_eyes():
    photos = [scene(faces()[n, 0], size=(140 + 9 * n, 160)) for n in range(4)]
    alone = [find_eyes(photo) for photo in photos]
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(find_eyes, photos * 3)), alone * 3)


def test_a_cascade_that_loads_empty_is_an_error_with_a_remedy(monkeypatch):
    empty = cv2.CascadeClassifier()
    monkeypatch.setattr(cv2, "CascadeClassifier", lambda file: empty)
    with ThreadPoolExecutor(1) as pool, pytest.raises(ValueError, match="opencv-contrib-python"):
        pool.submit(find_eyes, scenes(0)[0]).result()
