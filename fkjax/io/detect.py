"""Finds a face and its eyes with OpenCV's Haar cascades (the optional extra `detect`)."""

import functools
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from fkjax.io.decode import UnusableImageError
from fkjax.io.pixels import resize

_LONGEST_SIDE = 640  # Photos are searched at no more than this size.
_TILTS = (0, 20, -20)  # Degrees. The cascades know upright faces only.
_FACE_CASCADES = ("frontalface_alt2", "frontalface_default")
_EYE_CASCADES = ("eye", "lefteye_2splits", "righteye_2splits")
_FACE_SIDE = 128  # Eyes are sought in a face of this size.
_USUAL_EYES = np.array([[0.31, 0.39], [0.69, 0.39]])  # As fractions of the face's box.
_EYE_REACH = 0.1  # How far from its usual place an eye may be, as a fraction of the box.


class FaceCountError(UnusableImageError):
    """A sound photo shows no face, or several."""


def find_eyes(image: np.ndarray) -> np.ndarray:
    """Returns the eyes [[x, y], [x, y]] of the one face in a grey image [H, W] of any range.

    A face under half as wide as the largest counts as background.
    """
    cv2 = _opencv()
    shrink = min(1.0, _LONGEST_SIDE / max(image.shape))
    height, width = (max(1, round(side * shrink)) for side in image.shape)
    small = cv2.normalize(resize(image, (height, width)), None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    margin = min(height, width) // 8  # A cascade misses a face that fills the frame.
    canvas = (width + 2 * margin, height + 2 * margin)
    for name in _FACE_CASCADES:
        for tilt in _TILTS:
            turn = cv2.getRotationMatrix2D((width / 2, height / 2), tilt, 1)
            turn[:, 2] += margin
            view = cv2.warpAffine(small, turn, canvas, borderMode=cv2.BORDER_REPLICATE)
            faces = _faces(view, name, smallest=max(24, min(height, width) // 12))
            if len(faces) > 1:
                raise FaceCountError(f"several faces ({len(faces)}); crop it or give the eyes")
            if faces:
                eyes = (_eyes(view, faces[0]) - turn[:, 2]) @ turn[:, :2]
                eyes = (eyes + 0.5) * (image.shape[1] / width, image.shape[0] / height) - 0.5
                return np.clip(eyes, 0, image.shape[::-1])
    raise FaceCountError("no face found")


def _faces(view: np.ndarray, cascade: str, smallest: int) -> list[np.ndarray]:
    """Returns the boxes (x, y, width, height) of the distinct, prominent faces."""
    boxes, votes = _cascade(cascade).detectMultiScale2(view, 1.1, 4, minSize=(smallest, smallest))
    faces: list[np.ndarray] = []
    for index in np.argsort(votes, kind="stable")[::-1]:
        box = boxes[index]
        centre = box[:2] + box[2:] / 2
        apart = all(np.abs(centre - f[:2] - f[2:] / 2).max() > max(f[2], box[2]) / 2 for f in faces)
        if apart and votes[index] >= max(votes) / 4:
            faces.append(box)
    return [face for face in faces if 2 * face[2] >= max(other[2] for other in faces)]


def _eyes(view: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Returns each eye as the median of the cascades' hits near its usual place, or that place."""
    x, y, width, height = box
    face = _opencv().resize(view[y : y + height, x : x + width], (_FACE_SIDE, _FACE_SIDE))
    upper = face[: _FACE_SIDE * 5 // 8]
    hits = np.concatenate(
        [
            np.reshape(_cascade(name).detectMultiScale(upper, 1.1, 0, maxSize=(48, 48)), (-1, 4))
            for name in _EYE_CASCADES
        ]
    )
    centres = (hits[:, :2] + hits[:, 2:] / 2) / _FACE_SIDE
    eyes = _USUAL_EYES.copy()
    for eye in eyes:
        near = centres[np.linalg.norm(centres - eye, axis=1) < _EYE_REACH]
        if len(near):
            eye[:] = np.median(near, axis=0)
    return box[:2] + eyes * box[2:] - 0.5


@functools.cache
def _cascade(name: str) -> Any:
    cv2 = _opencv()
    return cv2.CascadeClassifier(str(Path(cv2.data.haarcascades) / f"haarcascade_{name}.xml"))


def _opencv() -> ModuleType:
    advice = "--detect (detect= in Python) needs OpenCV 4: pip install 'fkjax[detect]'."
    try:
        import cv2
    except ImportError as error:
        raise ValueError(advice) from error
    if not hasattr(cv2, "CascadeClassifier"):
        raise ValueError(advice)
    return cv2
