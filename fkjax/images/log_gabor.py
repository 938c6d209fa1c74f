"""Log-Gabor filters in the frequency plane (Kovesi), laid out as `fft2` lays out a spectrum.

They are NumPy arrays, so under `jit` they are constants. A radial filter times an angular one
passes one side of the plane: the response is complex, with the even part real.
"""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float


def _frequencies(size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Returns cycles per pixel, [height, 1] and [1, width]. Odd axes are stretched to reach 0.5."""
    down, across = (np.fft.fftfreq(n) * n / max(n - n % 2, 1) for n in size)
    return down[:, None], across[None, :]


def radial_filters(
    size: tuple[int, int], wavelengths: Sequence[float], *, bandwidth: float = 0.55
) -> Float[np.ndarray, "scales height width"]:
    """Returns a band-pass filter for each wavelength in pixels.

    exp(-ln^2(r wavelength) / (2 ln^2 bandwidth)) / (1 + (r / 0.45)^30), and zero at r = 0. The
    divisor keeps the filter out of the spectrum's corners. A `bandwidth` of 0.55 is two octaves.
    """
    radius = np.hypot(*_frequencies(size))
    logs = np.log(np.multiply.outer(wavelengths, np.where(radius > 0, radius, 1)))
    filters = np.exp(-(logs**2) / (2 * np.log(bandwidth) ** 2)) / (1 + (radius / 0.45) ** 30)
    return filters * (radius > 0)


def angular_filters(
    size: tuple[int, int], orientations: int
) -> Float[np.ndarray, "orientations height width"]:
    """Returns (1 + cos min(pi, dtheta orientations / 2)) / 2.

    Filter o is centred pi o / orientations anticlockwise from the x axis, so the first answers to
    vertical edges.
    """
    down, across = _frequencies(size)
    centres = np.pi * np.arange(orientations)[:, None, None] / orientations
    turn = np.abs((np.arctan2(-down, across) - centres + np.pi) % (2 * np.pi) - np.pi)
    return (1 + np.cos(np.minimum(turn * orientations / 2, np.pi))) / 2
