import numpy as np
from scipy import ndimage

from fkjax.images import jitter
from fkjax.images.registration import register
from fkjax.recognition import features
from fkjax.recognition.faces import Faces
from fkjax.recognition.features import Extraction
from fkjax.recognition.maps import Intensity
from tests.recognition.people import LABELS, orl, training


def test_move_agrees_with_scipy(rng):
    image, (right, down, scale, turn) = rng.uniform(size=(20, 16)), (1.5, -2.2, 0.7, -1.1)
    matrix, centre = np.eye(2) + np.array([[scale, turn], [-turn, scale]]) / 8, np.array([9.5, 7.5])
    offset = centre - matrix @ centre + [down, right]
    expected = ndimage.affine_transform(image, matrix, offset, order=1, mode="nearest")
    ours = jitter.move(image[None, ..., None], np.array([[right, down, scale, turn]]))
    np.testing.assert_allclose(ours[0, ..., 0], expected, atol=1e-5)


def test_each_seed_spoils_in_its_own_way():
    face = orl()[0, :1, ..., None].astype(np.float32)
    copies = np.asarray(jitter.spoil(np.repeat(face, 4, 0), np.arange(4)))[..., 0]
    blurred = ndimage.gaussian_filter(face[0, ..., 0], 2, mode="nearest")
    np.testing.assert_allclose(copies[1], blurred, atol=0.05)
    assert 11 < (copies[3] - face[0, ..., 0]).std() < 12.5
    for covered in copies[::2]:
        changed = covered != face[0, ..., 0]
        assert len(set(covered[changed])) == 1 and 0.06 < changed.mean() < 0.34
    np.testing.assert_allclose(jitter.spoil(face, np.array([2]))[0, ..., 0], copies[2])


def test_registration_undoes_known_moves(rng):
    images = training()[..., None]
    shaken = np.asarray(jitter.move(images, rng.uniform(-4, 4, (len(images), 4))))
    steps = features.learn(
        Extraction((Intensity(1),), (), 3, True), Faces(shaken), LABELS
    ).features.registration
    assert len(steps) == 3
    moves = rng.uniform(-3, 3, (len(images), 4))
    left = register(jitter.move(images, moves), steps)[1] + moves - register(images, steps)[1]
    assert np.median(abs(left)) < 0.25 * np.median(abs(moves))
