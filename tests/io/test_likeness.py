import numpy as np

from fkjax.images.align import align
from fkjax.io.likeness import same_photo
from fkjax.io.sample import load_sample


def test_a_photo_is_known_under_other_eyes_and_contrast_but_another_is_not():
    faces = load_sample().images
    eyes = np.array([[27.0, 52], [63, 52]])
    known = np.asarray(align(faces[0], eyes))
    assert same_photo(known / 255 + 7, known)
    assert same_photo(np.asarray(align(faces[0], eyes + np.array([[2, -2], [-1, 2]]))), known)
    for other in faces[1], faces[2], faces[10], np.zeros_like(faces[0]):
        assert not same_photo(np.asarray(align(other, eyes)), known)
