"""Phase congruency (Kovesi): an edge strength in [0, 1] that ignores brightness and contrast."""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from fkjax.images.log_gabor import angular_filters, radial_filters
from fkjax.numerics import as_float, divide, matmul, sqrt
from fkjax.parallel import chunked
from fkjax.shapes import Images, Scalar, checked_images

_EPSILON = 1e-4  # In grey levels of 0..255.
_RATIO = 2.1  # Of one scale's wavelength to the last one's.
_LANES = 16  # Slices that the median adds before it counts.


@functools.partial(jax.jit, static_argnames=("scales", "orientations", "pooled"))
def phase_congruency(
    images: Images,
    *,
    scales: int = 4,
    orientations: int = 6,
    deviations: Scalar = 2.0,
    pooled: bool = True,
) -> Float[Array, "images height width *orientations"]:
    """Returns the phase congruency of each pixel.

    For one orientation, with log-Gabor responses z (wavelengths 3, 6.3, ...) and u the unit phase
    of their sum, the energy is E = sum Re(z u*) - |Im(z u*)| and the congruency is
    weight max(E - T, 0) / sum |z|. T lies `deviations` standard deviations above the mean energy
    of noise, judged by the median of the finest scale, and the weight falls where few scales
    respond. Orientations are pooled in proportion to sum |z|; without `pooled` they are a last
    axis. A flat image gives zeros. Costs scales x orientations FFTs an image.
    """
    images = checked_images(as_float(images))
    if scales < 2 or orientations < 1:
        raise ValueError(
            f"scales must be at least 2 and orientations at least 1, got {scales} and "
            f"{orientations}."
        )
    size = images.shape[1], images.shape[2]
    radial = radial_filters(size, [3 * _RATIO**scale for scale in range(scales)])
    bank = (angular_filters(size, orientations)[:, None] * radial).astype(images.dtype)

    def of_image(image: Array) -> Array:
        # The filters ignore a constant. Without it, a flat image leaves no rounding noise.
        spectrum = jnp.fft.fft2(image - image[0, 0])[None]
        # One orientation of one image at a time stays in the CPU's cache.
        energies, amplitudes = zip(*(_energy(spectrum, f, deviations) for f in bank), strict=True)
        if pooled:
            return divide(sum(energies), sum(amplitudes))
        return divide(jnp.stack(energies, -1), jnp.stack(amplitudes, -1))

    return jax.lax.map(of_image, images)


def threaded_phase_congruency(
    images: Images, **options: Any
) -> Float[np.ndarray, "images height width ..."]:
    """Returns `phase_congruency` from the host, with chunks of images shared among the cores.

    XLA runs FFTs this small on one core. Every chunk has one shape, so a new number of images
    compiles nothing. Works in float32, and not under `jit`.
    """
    maps = chunked(phase_congruency, np.asarray(images, np.float32), **options)
    return np.require(maps, requirements="W")  # A view of a JAX array would be read-only.


def _energy(spectrum: Array, filters: np.ndarray, deviations: ArrayLike) -> tuple[Array, Array]:
    """Returns one orientation's weighted energy above noise, and its summed amplitude."""
    responses = jnp.fft.ifft2(jax.lax.complex(spectrum.real * filters, spectrum.imag * filters))
    # XLA vectorises sums of separate real arrays, but not reductions or complex arithmetic.
    evens, odds = list(responses.real), list(responses.imag)
    amplitudes = [sqrt(e * e + o * o) for e, o in zip(evens, odds, strict=True)]
    even, odd, amplitude = (functools.reduce(jnp.add, x) for x in (evens, odds, amplitudes))
    power = even * even + odd * odd
    disagreement = sum(jnp.abs(e * odd - o * even) for e, o in zip(evens, odds, strict=True))
    energy = (power - disagreement) / (sqrt(power) + _EPSILON)

    # Noise has Rayleigh amplitudes, which shrink by _RATIO from scale to scale.
    scales = len(filters)
    mode = _median(amplitudes[0]) * sum(_RATIO**-s for s in range(scales)) / math.sqrt(math.log(4))
    threshold = mode * (math.sqrt(math.pi / 2) + math.sqrt(2 - math.pi / 2) * deviations)
    spread = (amplitude / (functools.reduce(jnp.maximum, amplitudes) + _EPSILON) - 1) / (scales - 1)
    # Kovesi's cut-off and gain: congruency means little where under half of the scales respond.
    weight = jax.nn.sigmoid(10 * (spread - 0.5))
    return weight * jnp.maximum(energy - jnp.maximum(threshold, _EPSILON), 0), amplitude


@jax.custom_jvp
def _median(values: Array) -> Array:
    """Returns the median of non-negative values by bisection, as XLA sorts slowly on the CPU.

    The median is at most twice the mean, and is found to a few roundings of that.
    """
    size, dtype = values.size, values.dtype
    padded = jnp.pad(values.ravel(), (0, -size % _LANES), constant_values=jnp.inf)
    lanes = padded.reshape(_LANES, -1)

    def halve(_: Array, bracket: tuple[Array, ...]) -> tuple[Array, ...]:
        low, step, under = bracket
        # Adding lanes and then taking a product counts several times faster than `sum`.
        counts = sum(jnp.where(lanes[i] < low + step, dtype.type(1), 0) for i in range(_LANES))
        count = matmul(counts, jnp.ones(lanes.shape[1], dtype))
        rise = count <= size // 2
        return jnp.where(rise, low + step, low), step / 2, jnp.where(rise, count, under)

    zero = jnp.zeros((), dtype)
    steps = jnp.finfo(dtype).nmant - 3
    upper, _, under = jax.lax.fori_loop(0, steps, halve, (zero, values.mean(), zero))
    # An even number of values has a second middle one, unless the two tie.
    lower = jnp.where(2 * under == size, jnp.where(values < upper, values, 0).max(), upper)
    return (lower + upper) / 2


# The bisection follows the mean, but the median moves with its middle values.
_median.defjvps(lambda change, _, values: jax.jvp(jnp.median, (values,), (change,))[1])
