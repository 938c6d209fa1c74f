import numpy as np
from scipy import ndimage

from fkjax.images import jitter
from fkjax.images.registration import register
from fkjax.recognition import features
from fkjax.recognition.faces import Faces
from fkjax.recognition.features import Extraction
from fkjax.recognition.maps import Intensity
from tests.recognition.people import LABELS, fitted, orl, training


def test_move_agrees_with_scipy(rng):
    image, (right, down, scale, turn) = rng.uniform(size=(20, 16)), (1.5, -2.2, 0.7, -1.1)
    matrix, centre = np.eye(2) + np.array([[scale, turn], [-turn, scale]]) / 8, np.array([9.5, 7.5])
    offset = centre - matrix @ centre + [down, right]
    expected = ndimage.affine_transform(image, matrix, offset, order=1, mode="nearest")
    ours = jitter.move(image[None, ..., None], np.array([[right, down, scale, turn]]))
    np.testing.assert_allclose(ours[0, ..., 0], expected, atol=1e-5)


def test_move_with_eight_parameters_reads_where_its_formula_says(rng):
    image, pose = rng.uniform(size=(20, 16)), rng.uniform(-2, 2, 8)
    right, down, scale, turn, stretch, shear, yaw, pitch = pose

    def source(place):
        y, x = place[0] - 9.5, place[1] - 7.5
        bump = np.exp(-((x / 8) ** 2 + (y / 10) ** 2) / (2 * jitter._BUMP**2))
        across = right + ((scale + stretch) * x + (shear - turn) * y) / 8 + yaw * bump
        along = down + ((scale - stretch) * y + (shear + turn) * x) / 8 + pitch * bump
        return place[0] + along, place[1] + across

    expected = ndimage.geometric_transform(image, source, order=1, mode="nearest")
    ours = jitter.move(image[None, ..., None], pose[None])
    np.testing.assert_allclose(ours[0, ..., 0], expected, atol=1e-5)


def test_the_warp_undoes_a_known_yaw_and_pitch(rng):
    learned, images = fitted("default").fitted.features, np.float32(training()[:16, ..., None])
    moves = np.c_[np.zeros((16, 6)), rng.choice([-3, 3], (16, 2))]
    before, after = (
        np.asarray(features.locate(Faces(own), learned)[1])
        for own in (images, jitter.move(images, np.float32(moves)))
    )
    assert np.median(abs(after + moves - before)[:, 6:], 0).max() < 1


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
