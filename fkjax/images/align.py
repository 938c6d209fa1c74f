"""Registration of a face by its eyes, and cropping.

Points are (x, y) in pixels, with (0, 0) at the centre of the top left pixel.
"""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int, Real

from fkjax.numerics import as_float

# An inner-face crop, from the brows to just under the mouth, without hair or background.
EYE_GAP = 0.54  # Of the width.
EYE_ROW = 0.3  # Of the height.


def eye_places(size: tuple[int, int]) -> tuple[tuple[float, float], tuple[float, float]]:
    """Returns the points at which `align` puts the eyes in an image of `size` (rows, columns)."""
    middle, reach, row = (size[1] - 1) / 2, EYE_GAP * size[1] / 2, EYE_ROW * (size[0] - 1)
    return (middle - reach, row), (middle + reach, row)


@functools.partial(jax.jit, static_argnames="size")
def align(
    image: Real[ArrayLike, "height width *channels"],
    eyes: Real[ArrayLike, "2 2"],
    *,
    size: tuple[int, int] = (88, 72),
) -> Float[Array, "rows columns *channels"]:
    """Turns, scales and crops a face so that its eyes land on `eye_places(size)`.

    With points as complex numbers, output pixel p is read at e1 + (p - t1) (e2 - e1) / (t2 - t1)
    for eyes e and places t, by bicubic interpolation: 16 reads a pixel. There is no antialiasing,
    so reduce a much larger photo first, as `load_dataset` does.

    `eyes` is [[x, y], [x, y]], in either order. The image's edge is repeated outwards.
    """
    image = as_float(image)
    eyes = jnp.asarray(eyes, image.dtype)
    if image.ndim not in (2, 3) or eyes.shape != (2, 2):
        raise ValueError(
            "image must be [H, W] or [H, W, bands] and eyes [[x, y], [x, y]], but their shapes are "
            f"{image.shape} and {eyes.shape}. Use jax.vmap for several images."
        )
    left, right = jnp.where(eyes[0, 0] <= eyes[1, 0], eyes, eyes[::-1])
    (left_x, row), (right_x, _) = eye_places(size)
    cos, sin = (right - left) / (right_x - left_x)
    down = jnp.arange(size[0], dtype=image.dtype)[:, None] - row
    across = jnp.arange(size[1], dtype=image.dtype)[None, :] - left_x
    rows, row_weights = _taps(left[1] + sin * across + cos * down, image.shape[0])
    columns, column_weights = _taps(left[0] + cos * across - sin * down, image.shape[1])
    values = jnp.atleast_3d(image)[rows[:, None], columns[None, :]]
    weights = (row_weights[:, None] * column_weights[None, :])[..., None]
    # Interpolating differences keeps a flat image exactly flat and a narrow 16-bit range precise.
    nearest = values[1, 1]
    aligned = nearest + jnp.sum(weights * (values - nearest[None, None]), axis=(0, 1))
    return aligned.reshape(*size, *image.shape[2:])


@functools.partial(jax.jit, static_argnames="size")
def crop(
    image: Real[ArrayLike, "height width *channels"],
    *,
    size: tuple[int, int],
    corner: Int[ArrayLike, "2"] | None = None,
) -> Float[Array, "rows columns *channels"]:
    """Cuts `size` (rows, columns) out of an image, repeating its edge.

    `corner` is the (row, column) of the top left pixel. Without it the crop is central.
    """
    image = as_float(image)
    if corner is None:
        corner = jnp.array([(image.shape[axis] - size[axis]) // 2 for axis in (0, 1)])
    rows, columns = (
        jnp.clip(jnp.asarray(corner)[axis] + jnp.arange(size[axis]), 0, image.shape[axis] - 1)
        for axis in (0, 1)
    )
    return image[rows[:, None], columns[None, :]]


def _taps(
    positions: Float[Array, "*grid"], length: int
) -> tuple[Int[Array, "4 *grid"], Float[Array, "4 *grid"]]:
    """Returns the four neighbours of each position, and their Keys (a = -1/2) weights."""
    neighbours = (
        jnp.floor(positions)[None] + jnp.arange(-1, 3, dtype=positions.dtype)[:, None, None]
    )
    gap = jnp.abs(neighbours - positions[None])
    near, far = (1.5 * gap - 2.5) * gap**2 + 1, ((2.5 - 0.5 * gap) * gap - 4) * gap + 2
    return jnp.clip(neighbours, 0, length - 1).astype(jnp.int32), jnp.where(gap <= 1, near, far)
