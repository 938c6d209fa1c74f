import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image

from fkjax.recognition.faces import prepare
from tests.recognition.people import orl

SIZE = (88, 72)
FORMS = {
    "a list": list,
    "Pillow": lambda images: [Image.fromarray(image) for image in images],
    "JAX": jnp.asarray,
    "bfloat16": lambda images: jnp.asarray(images, jnp.bfloat16),
    "one band": lambda images: images[..., None],
    "0..1": lambda images: images.astype(np.float32) / 255,
    "-1..1": lambda images: images / 127.5 - 1,
    "int8": lambda images: (images.astype(int) - 128).astype(np.int8),
    "uint16": lambda images: images.astype(np.uint16) * 257,
    "thermal": lambda images: images.astype(">u2") + 30_000,
    "far from zero": lambda images: images + 1e12,
    "tiny": lambda images: images * 1e-200,
    "huge": lambda images: images * 1e200,
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_dtype_and_range_change_no_pixel(form):
    images = orl()[:, 0] // 2 + 9  # Stretching these lands many pixels half way between levels.
    np.testing.assert_array_equal(
        prepare(form(images), SIZE, {}).images, prepare(images, SIZE, {}).images
    )


def test_a_hot_pixel_does_not_flatten_the_rest():
    image = orl()[0, 0].astype(np.uint16) + 30_000
    image[40, 40], image[0, 0] = 65_535, 0
    assert np.sum(prepare([image], SIZE, {}).images[0, ..., 0] != orl()[0, 0]) <= 2


def test_images_of_mixed_sizes_are_resized():
    image = orl()[0, 0]
    faces = prepare([image, image.repeat(3, 0).repeat(2, 1)], SIZE, {})
    assert np.abs(np.diff(faces.images.astype(int), axis=0)).mean() < 3


@pytest.mark.parametrize(
    ("images", "arrays", "message"),
    [
        ([np.eye(9), np.full((9, 9), np.nan)], {}, r"images\[1\] has NaN"),
        (np.eye(9), {}, r"image\[None\]"),
        (np.ones((112, 92, 3)), {}, r"image\[None\]"),
        (np.ones((2, 3, 88, 72)), {}, "at most 32 bands"),
        (np.ones((2, 0, 9)), {}, "has shape"),
        (["a.png"], {}, "real numbers"),
        ([np.eye(9) * 1j], {}, "real numbers"),
        ([np.eye(9), np.ones((9, 9, 3))], {}, "mixes grey and multi-band"),
        ([np.eye(9)], {"depth": np.ones((2, 4))}, "depth must be"),
        ([np.eye(9)], {"depth": np.ones(1)}, "depth must be"),
        ([np.eye(9)], {"depth": np.full((1, 4), np.inf)}, "depth has NaN or infinite"),
        ([np.eye(9)], {"depth": np.full((1, 4), 1e30)}, "depth has values past"),
    ],
)
def test_refuses_what_is_no_image(images, arrays, message):
    with pytest.raises(ValueError, match=message):
        prepare(images, SIZE, arrays)
