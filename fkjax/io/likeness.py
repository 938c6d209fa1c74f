"""Recognises one photo after it was resized, stretched in contrast or aligned by other eyes."""

import numpy as np

from fkjax.io.pixels import resize

# Once registered, copies of a photo correlate by about 0.99, and two people by 0.8 or less.
_SAME_PHOTO = 0.97


def same_photo(image: np.ndarray, known: np.ndarray) -> bool:
    """Whether an image's fine detail is that of a known one, as it is or once registered to it."""
    import cv2  # Slow to import, and seldom needed.

    fixed, moving = _plane(known), _plane(resize(image, (known.shape[0], known.shape[1])))

    def matches(candidate: np.ndarray) -> bool:
        one, other = (
            cv2.GaussianBlur(plane, (5, 5), 1) - cv2.GaussianBlur(plane, (7, 7), 2)
            for plane in (fixed, candidate)
        )
        inside = np.isfinite(other)
        one, other = one[inside], other[inside]
        enough = _SAME_PHOTO * np.linalg.norm(one) * np.linalg.norm(other)
        return bool(inside.mean() > 0.25 and one @ other > enough)

    if np.array_equal(fixed, moving) or matches(moving):
        return True
    warp: np.ndarray = np.eye(2, 3, dtype=np.float32)
    stop = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-4
    everywhere = np.ones(fixed.shape, np.uint8)
    try:
        for blur in 15, 3:
            _, warp = cv2.findTransformECC(
                fixed, moving, warp, cv2.MOTION_AFFINE, stop, everywhere, blur
            )
    except cv2.error:  # It did not converge.
        return False
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return matches(cv2.warpAffine(moving, warp, fixed.shape[::-1], None, flags, 0, (np.nan,)))


def _plane(image: np.ndarray) -> np.ndarray:
    """Averages the bands, each scaled alone and without hot and dead pixels, as a model's are."""
    bands = np.atleast_3d(image).astype(np.float64)
    bands = np.clip(bands, *np.quantile(bands, [0.001, 0.999], axis=(0, 1)))
    bands -= bands.mean((0, 1))
    return (bands / np.maximum(bands.std((0, 1)), 1e-30)).mean(2).astype(np.float32)
