import numpy as np
import pytest

from fkjax.io.detect import FaceCountError, find_eyes
from fkjax.io.pixels import resize
from fkjax.io.sample import load_sample

pytest.importorskip("cv2")


def test_eyes_follow_the_face_and_faces_are_counted():
    face = load_sample().images[0]
    eyes = find_eyes(face)
    assert 28 < eyes[1, 0] - eyes[0, 0] < 42
    moved = np.pad(resize(face, (224, 184)), ((90, 20), (40, 130)), mode="edge")
    np.testing.assert_allclose(find_eyes(30000 + moved), 2 * eyes + (40, 90), atol=6)
    for image, reason in ((np.hstack([face, face]), "several"), (0 * face, "no face")):
        with pytest.raises(FaceCountError, match=reason):
            find_eyes(image)
