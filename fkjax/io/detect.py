"""Finds a face and its eyes with OpenCV's Haar cascades.

OpenCV is imported only where it is used, so that crops never wait for it.
"""

import itertools
import math
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fkjax.io.decode import UnusableImageError
from fkjax.io.pixels import resize

_LONGEST_SIDE = 640  # Photos are searched at this size.
_FAR_SIDE = 1280  # And at this one if that shows no face.
_GLANCE_SIDE = 240  # Enough to tell whether most photos show a face at all.
_SMALLEST = 24  # The width of a cascade's window, in pixels.
_TILTS = (0, 20, -20)  # Degrees. The cascades know upright faces only.
_FACE_CASCADES = ("frontalface_alt2", "frontalface_default")
_EYE_CASCADES = ("eye", "lefteye_2splits", "righteye_2splits")
_FACE_SIDE = 128  # Eyes are sought in a face of this size.
_USUAL_EYES = np.array([[0.31, 0.39], [0.69, 0.39]])  # As fractions of the face's box.
_EYE_REACH = 0.1  # How far from its usual place an eye may be, as a fraction of the box.
_CLOSE_SIDE = 80  # A face that fills much of its frame is sought at this size, in milliseconds.
# Clutter often passes one cascade. Of another's windows about such a hit, 97% of the time fewer
# than this many agree, where a clear face gets about 65.
_CONFIRMED = 30
_LARGE = 0.4  # Of a photo's shorter side. Hits on clutter are narrower.

_of_thread = threading.local()  # A cascade keeps the image that it is searching.


class FaceCountError(UnusableImageError):
    """A sound photo shows no face, or several."""


class _Search(NamedTuple):
    """The faces' boxes in a view of a reduced image, and the affine map [2, 3] into that view."""

    image: np.ndarray
    view: np.ndarray
    turn: np.ndarray
    faces: list[np.ndarray]

    @property
    def share(self) -> float | None:
        """The area of the surest face's box over that of the image."""
        return float(self.faces[0][2] ** 2 / self.image.size) if self.faces else None


def find_eyes(image: np.ndarray) -> np.ndarray:
    """Returns the eyes [[x, y], [x, y]] of the one face in a grey image [H, W] of any range.

    A face under half as wide as the largest counts as background.
    """
    for small, view, turn, faces in _searches(image):
        if len(faces) > 1:
            raise FaceCountError(f"several faces ({len(faces)}); crop it or give the eyes")
        if faces:
            eyes = (_eyes(view, faces[0]) - turn[:, 2]) @ turn[:, :2]
            eyes = (eyes + 0.5) * np.divide(image.shape, small.shape)[::-1] - 0.5
            return np.clip(eyes, 0, image.shape[::-1])
    raise FaceCountError("no face found")


def close_share(image: np.ndarray) -> float | None:
    """Returns the area of a large face's box over that of a grey image, or None if it has none.

    The box of a tightly cropped face reaches past the frame, so the share can exceed one.
    """
    return _close_search(_reduced(image, _CLOSE_SIDE)).share


def face_share(image: np.ndarray) -> float | None:
    """Returns `close_share` for an upright face down to a tenth of the photo, or the surest one."""
    small = _reduced(image, _GLANCE_SIDE)
    return close_share(small) or _search(small, _FACE_CASCADES[0], 0, large=math.inf).share


def obscure_share(image: np.ndarray) -> float | None:
    """Returns `face_share` for what that misses: small, tilted and sideways faces, and profiles.

    It is far slower, and sees some faces that `find_eyes` cannot use.
    """
    small, large = _reduced(image, _GLANCE_SIDE), max(image.shape) >= 2 * _GLANCE_SIDE
    views = [(_reduced(image, _LONGEST_SIDE), 0)] * large + [(small, t) for t in (25, -25, 90, -90)]
    for view, tilt in views:
        if share := _search(view, _FACE_CASCADES[0], tilt, large=math.inf).share:
            return share
    for view in small, np.fliplr(small).copy():  # The cascade knows one side only.
        for box in _cascade("profileface").detectMultiScale(view, 1.1, _CONFIRMED):
            if box[2] ** 2 < small.size / 3:  # A crop's profile is larger.
                return float(box[2] ** 2 / small.size)
    return next((search.share for search in _far_search(image)), None)


def _reduced(image: np.ndarray, longest: int) -> np.ndarray:
    """Returns the image within `longest` pixels each way, stretched to eight bits."""
    import cv2

    shrink = min(1.0, longest / max(image.shape))
    height, width = (max(1, round(side * shrink)) for side in image.shape)
    return cv2.normalize(resize(image, (height, width)), None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)


def _close_search(image: np.ndarray) -> _Search:
    """Seeks only a large face, with room for the box of one that is cropped inside its outline."""
    side = min(image.shape)
    view = np.pad(image, side // 3, mode="edge")
    shift = np.array([[1, 0, side // 3], [0, 1, side // 3]])
    return _Search(image, view, shift, _faces(view, _FACE_CASCADES[0], side * 2 // 3, large=0))


def _far_search(image: np.ndarray) -> Iterator[_Search]:
    """Seeks the small, upright face of a full-length portrait, if the photo has pixels for one."""
    if max(image.shape) >= _FAR_SIDE:
        view = _reduced(image, _FAR_SIDE)
        faces = _faces(view, _FACE_CASCADES[0], _SMALLEST, large=math.inf)
        # So many more places are tried that a hit must be surer.
        faces = [face for face in faces if _agreement(view, face) >= 1.5 * _CONFIRMED]
        yield _Search(view, view, np.eye(2, 3), faces)


def _searches(image: np.ndarray) -> Iterator[_Search]:
    """Yields the faces in ever less likely views of an image."""
    small = _reduced(image, _LONGEST_SIDE)
    for cascade, tilt in itertools.product(_FACE_CASCADES, _TILTS):
        yield _search(small, cascade, tilt, large=_LARGE * min(small.shape))
    yield _close_search(small)
    yield from _far_search(image)


def _search(image: np.ndarray, cascade: str, tilt: float, large: float) -> _Search:
    import cv2

    height, width = image.shape
    margin = min(height, width) // 8  # A cascade misses a face that fills the frame.
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), tilt, 1)
    turn[:, 2] += margin
    canvas = (width + 2 * margin, height + 2 * margin)
    view = cv2.warpAffine(image, turn, canvas, borderMode=cv2.BORDER_REPLICATE)
    smallest = max(_SMALLEST, min(height, width) // 12)
    return _Search(image, view, turn, _faces(view, cascade, smallest, large))


def _faces(view: np.ndarray, cascade: str, smallest: int, large: float) -> list[np.ndarray]:
    """Returns the boxes (x, y, width, height) of the distinct, prominent faces, the surest first.

    A hit may be clutter. It must be confirmed, or else, if none is, be at least `large` wide.
    """
    boxes, votes = _cascade(cascade).detectMultiScale2(view, 1.1, 4, minSize=(smallest, smallest))
    faces: list[np.ndarray] = []
    for index in np.argsort(votes, kind="stable")[::-1]:
        box = boxes[index]
        centre = box[:2] + box[2:] / 2
        apart = all(np.abs(centre - f[:2] - f[2:] / 2).max() > max(f[2], box[2]) / 2 for f in faces)
        if apart and votes[index] >= max(votes) / 4:
            faces.append(box)
    if len(faces) != 1 or faces[0][2] < large:
        confirmed = [face for face in faces if _agreement(view, face) >= _CONFIRMED]
        faces = confirmed or [face for face in faces if face[2] >= large]
    return [face for face in faces if 2 * face[2] >= max(other[2] for other in faces)]


def _agreement(view: np.ndarray, box: np.ndarray) -> int:
    """Returns how many windows of a further cascade, given only this place, see a face there."""
    import cv2

    x, y, side, _ = box
    reach = side + side // 4 * 2
    place = _reduced(np.pad(view, side // 4, mode="edge")[y : y + reach, x : x + reach], 96)
    place = cv2.resize(place, (96, 96))  # The face is then 64 pixels wide.
    _, votes = _cascade("frontalface_alt").detectMultiScale2(place, 1.05, 1, minSize=(44, 44))
    return max(votes, default=0)


def _eyes(view: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Returns each eye as the median of the cascades' hits near its usual place, or that place."""
    import cv2

    x, y, width, height = box
    face = cv2.resize(view[y : y + height, x : x + width], (_FACE_SIDE, _FACE_SIDE))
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


def _cascade(name: str) -> Any:
    import cv2

    loaded = vars(_of_thread)
    if name not in loaded:
        file = Path(cv2.__file__).with_name("data") / f"haarcascade_{name}.xml"
        usable = hasattr(cv2, "CascadeClassifier") and file.is_file()
        if not usable or (cascade := cv2.CascadeClassifier(str(file))).empty():
            raise ValueError(
                f"OpenCV {cv2.__version__} cannot load its face detector, {file}. Uninstall every "
                "opencv package and install opencv-contrib-python-headless (not 5.0); or, if the "
                "faces are cropped alike, give --nodetect (detect=False in Python)."
            )
        loaded[name] = cascade
    return loaded[name]
