"""Tells whole photos from crops, and cuts a whole photo's face out as some crops were cut."""

import functools
import itertools
import math
from collections.abc import Collection

import numpy as np

from fkjax.io.detect import close_share, face_share, find_eyes, obscure_share
from fkjax.io.pixels import DEFAULT_SIZE, AlignedFaces, grey, resize

# The usual crops are no longer than this (ORL's and ArcFace's are 112). Such images are searched
# only if they are at least as wide as high, and wide enough for a face with room around it.
_CROP_SIDE = 112
_NARROW = 64
# A face's box covers less than this share of a whole photo. The median is 0.56 for close yearbook
# portraits, 0.75 for ORL's heads and 1.4 for aligned faces.
_CROP_SHARE = 0.66
# Most frontal crops have edges more like some other crop's than this, and no whole photo has.
_ALIKE = 0.47
_LARGE_SIDE = 480  # Few crops are so long, or wider than high.
_TEMPLATE = (44, 36)  # Rows and columns at which a cut is compared with the crops' mean.
# Eyes lie about 0.42 of a crop's width apart if the face's box has the crop's area.
_EYE_GAPS = np.geomspace(0.37, 0.48, 5)
_STRETCHES = np.geomspace(0.85, 1.3, 5)  # Of heights, by resizing crops of other proportions.


def may_be_photo(image: np.ndarray) -> bool:
    """Whether an image is worth searching for a face: neither small nor a thermal camera's.

    Temperatures and a thermal sensor's counts all lie far above zero. So do the values of a hazy
    photo, but in any dtype they are whole numbers below 256, or fractions of one.
    """
    height, width = image.shape[:2]
    small = max(height, width) <= _CROP_SIDE and (width < height or width <= _NARROW)
    if small or isinstance(image, AlignedFaces):
        return False
    first = np.atleast_3d(image)[::4, ::4, 0]
    low, high = np.quantile(first.astype(np.float32), [0.01, 0.99])
    eight_bit = high <= 1 or (high < 256 and not np.any(first % 1))
    return bool(low <= high * (0.9 if eight_bit else 0.5))


def is_whole_photo(image: np.ndarray, *, obscure: bool = False) -> bool | None:
    """Whether an image shows a face with room around it. None if a search finds no face."""
    if not may_be_photo(image):
        return False
    share = (obscure_share if obscure else face_share)(grey(image))
    limit = _CROP_SHARE if max(image.shape[:2]) > _CROP_SIDE else _CROP_SHARE / 2
    return None if share is None else share < limit


def is_tight(image: np.ndarray) -> bool:
    """Whether an image shows no face's whole outline, as an aligned face does not."""
    return not is_whole_photo(image) and (close_share(grey(image)) or 1) >= 1


class Framing:
    """How some crops frame a face. It is worked out only once a large image needs it.

    Args:
        crops: images of any sizes.
        side: images no longer than this are taken for crops, as the smallest always are.
    """

    def __init__(self, crops: Collection[np.ndarray], side: int = 0) -> None:
        self._crops, self._side = crops, side

    @functools.cached_property
    def _mean(self) -> tuple[np.ndarray, float]:
        """The crops' mean, and the share of it that a face covers: zero if it shows none."""
        faces = (resize(grey(crop), DEFAULT_SIZE) for crop in self._crops)
        mean = np.mean([(face - face.mean()) / (face.std() or 1) for face in faces], axis=0)
        return mean, close_share(mean) or 0

    @functools.cached_property
    def _edges(self) -> np.ndarray:
        return np.array([_edges(crop) for crop in self._crops])

    def is_wider(self, image: np.ndarray) -> bool:
        """Whether the crops are of faces, and this image's covers under half as much of it."""
        if max(image.shape[:2]) <= max(self._side, _CROP_SIDE) or not may_be_photo(image):
            return False
        alike = np.max(self._edges @ _edges(image)) > _ALIKE  # Far quicker than any search.
        if alike or (share := self._mean[1]) < _CROP_SHARE:
            return False
        own = face_share(grey(image))
        if own is None and (len(image) < image.shape[1] or len(image) >= _LARGE_SIDE):
            own = obscure_share(grey(image))
        return (own or share) < share / 2

    def cut(self, photo: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """Returns the photo's face, level, at the scale and place most like the crops' mean."""
        import cv2

        eyes = find_eyes(grey(photo))
        mean, share = self._mean
        gaps = _EYE_GAPS * math.sqrt(share)
        shrink = min(1.0, gaps[-1] * size[1] / math.dist(*eyes))  # Warping would alias.
        height, width = (max(1, round(shrink * side)) for side in photo.shape[:2])
        small = resize(photo, (height, width))
        eyes = (eyes + 0.5) * np.divide(small.shape[:2], photo.shape[:2])[::-1] - 0.5
        soft = cv2.GaussianBlur(grey(small), (0, 0), math.dist(*eyes) / 30)
        template = _detail(resize(mean, _TEMPLATE))
        (rows, columns), fits = _TEMPLATE, []
        for gap, stretch in itertools.product(gaps, _STRETCHES):
            # The view lets the eyes lie from 15% to 55% down a cut, and 10% off its middle.
            turn = _levelling(eyes, gap * columns, stretch, (0.6 * columns, 0.55 * rows))
            view = _warped(soft, turn, (round(1.4 * rows), round(1.2 * columns)))
            likeness = cv2.matchTemplate(_detail(view), template, cv2.TM_CCOEFF_NORMED)
            _, best, _, corner = cv2.minMaxLoc(likeness)
            turn[:, 2] -= corner
            fits.append((best, turn))
        turn = max(fits, key=lambda fit: fit[0])[1]
        zoom = np.divide(size, _TEMPLATE)[::-1]
        turn *= zoom[:, None]
        turn[:, 2] += (zoom - 1) / 2
        bands = np.moveaxis(np.atleast_3d(small), 2, 0)
        return np.dstack([_warped(b, turn, size) for b in bands]).reshape(*size, *photo.shape[2:])


def _edges(image: np.ndarray) -> np.ndarray:
    """Returns the directions of a thumbnail's slopes as a unit vector, blind to most lighting."""
    step = max(1, min(image.shape[:2]) // 64)
    slopes = np.stack(np.gradient(resize(grey(image[::step, ::step]), (22, 18))))
    steepness = np.hypot(*slopes)
    edges = (slopes / (steepness + steepness.mean() / 2 + 1e-30)).ravel()
    return edges / (np.linalg.norm(edges) or 1)


def _levelling(
    eyes: np.ndarray, gap: float, stretch: float, middle: tuple[float, float]
) -> np.ndarray:
    """Returns the affine map [2, 3] that puts the eyes level, `gap` apart about `middle` (x, y)."""
    cos, sin = (eyes[1] - eyes[0]) * gap / math.dist(*eyes) ** 2
    linear = np.array([[cos, sin], [-sin * stretch, cos * stretch]])
    return np.column_stack([linear, middle - linear @ eyes.mean(axis=0)])


def _warped(image: np.ndarray, turn: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    import cv2

    return cv2.warpAffine(
        image, turn, size[::-1], flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )


def _detail(image: np.ndarray) -> np.ndarray:
    """Keeps the features and drops the lighting, with no edge counting for much more than any."""
    import cv2

    detail = image - cv2.GaussianBlur(image, (0, 0), 3)
    return detail / (cv2.GaussianBlur(np.abs(detail), (0, 0), 3) + detail.std() / 4 + 1e-9)
