"""Whatever form a picture comes in, it gets the answer of its file."""

import functools
import io
import types

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image

import fkjax
from fkjax.io.pictures import as_pictures, pixels
from fkjax.recognition.recipe import CHUNK
from tests.nearest_mean import NearestMean
from tests.scenes import faces

fit = functools.partial(fkjax.fit, recipe=NearestMean())


def rgb(person=0):
    face = faces()[person, 0]
    return np.dstack([face, face // 2 + 40, 255 - face[::-1] // 3])


def encoded(image, **options):
    stream = io.BytesIO()
    image.save(stream, "PNG", **options)
    return stream  # At its end, as after a first reading.


def turned(pixels):
    exif = Image.Exif()
    exif[274] = 6
    return Image.open(encoded(Image.fromarray(np.rot90(pixels)), exif=exif))


def one_way(pixels):
    return types.SimpleNamespace(read=io.BytesIO(encoded(Image.fromarray(pixels)).getvalue()).read)


@functools.cache
def model(kind):
    colours = np.stack([rgb(person) for person in range(5)])
    return fit(colours if kind == "colour" else list(map(Image.fromarray, colours)), range(5))


FORMS = {
    "array": np.asarray,
    "PIL": Image.fromarray,
    "RGBA": lambda a: np.asarray(Image.fromarray(a).convert("RGBA")),
    "float RGBA": lambda a: np.asarray(Image.fromarray(a).convert("RGBA")) / 255,
    "JAX": lambda a: jnp.asarray(a / 255),
    "turned by EXIF": turned,
    "upload": lambda a: encoded(Image.fromarray(a)),
    "wrapped upload": lambda a: types.SimpleNamespace(read=None, file=encoded(Image.fromarray(a))),
    "stream": one_way,
    "bytes": lambda a: encoded(Image.fromarray(a)).getvalue(),
}


@pytest.mark.parametrize("kind", ["grey", "colour"])
@pytest.mark.parametrize("name", FORMS)
def test_each_form_alone_or_listed_scores_as_its_file(tmp_path, kind, name):
    Image.fromarray(rgb()).save(tmp_path / "a.png")
    expected = fkjax.scores(model(kind), [tmp_path / "a.png"])
    assert expected[0, 0] == pytest.approx(1, abs=1e-5)
    form, rounding = FORMS[name], 1e-3 if name in ("float RGBA", "JAX") else 0
    for images in (form(rgb()), [form(rgb())], iter([form(rgb())]), str(tmp_path / "a.png")):
        np.testing.assert_allclose(fkjax.scores(model(kind), images), expected, atol=rounding)


def test_palettes_sixteen_bits_and_grey_for_a_colour_model():
    grey = Image.fromarray(rgb()).convert("L")
    palette = Image.fromarray(255 - np.asarray(grey)).convert("P")
    palette.putpalette(np.arange(256)[::-1].repeat(3).tolist())
    deep = Image.fromarray(np.asarray(grey).astype(np.uint16) * 257)
    for kind in ("grey", "colour"):
        scores = fkjax.scores(model(kind), [grey, palette, deep, np.asarray(grey)])
        np.testing.assert_allclose(scores, scores[[0] * 4], atol=1e-6)


def test_fit_keeps_an_arrays_bands_but_not_its_alpha(rng):
    colours = np.stack([rgb(person) for person in range(5)])
    fourth = rng.integers(256, size=(*colours.shape[:3], 1), dtype=np.uint8)
    for images, bands in (
        (np.concatenate([colours, fourth | 255], axis=3), 3),
        (np.concatenate([colours, fourth], axis=3), 4),
        ([*colours[:4], colours[4, ..., 0]], 1),
    ):
        assert fit(images, range(5)).gallery.faces.images.shape[3] == bands


def test_axes_are_settled_by_their_lengths_or_by_the_labels():
    colours, greys = np.stack([rgb(person) for person in range(5)]), faces()[:5, 0]
    expected = model("colour").gallery.faces.images
    for images in (colours.transpose(0, 3, 1, 2), colours.transpose(1, 2, 3, 0)):
        np.testing.assert_array_equal(fit(images, range(5)).gallery.faces.images, expected)
    assert fkjax.predict(model("grey"), colours.transpose(0, 3, 1, 2)).tolist() == [0, 1, 2, 3, 4]
    assert fkjax.predict(fit(greys.transpose(1, 2, 0), range(5)), greys[3]).tolist() == [3]


@pytest.mark.parametrize(
    ("images", "remedy"),
    [
        (lambda: faces()[:, 0].transpose(1, 2, 0), "np.moveaxis"),
        (lambda: faces()[:, 0].reshape(40, -1), "reshape"),
        (lambda: rgb().transpose(2, 0, 1), r"\[image\]"),
        (lambda: np.ones((2, 8, 20, 20)), r"\[H, W, bands\]"),
        (lambda: [None], "not NoneType"),
        (lambda: ["missing.png"], r"missing.png\): no such file"),
        (lambda: b"no picture", "damaged"),
        (lambda: io.StringIO(), '"rb"'),
        (lambda: fkjax.load_sample(), "give .images"),
    ],
)
def test_what_is_ambiguous_or_no_picture_is_refused(images, remedy):
    with pytest.raises(ValueError, match=remedy):
        fkjax.identify(model("colour"), images())


def test_labels_that_fit_both_ends_do_not_settle_the_axes():
    square = faces()[:, 0, 40:80, 20:60]
    fit(square, range(40))
    with pytest.raises(ValueError, match="last axis seems to count"):
        fit(square.transpose(1, 2, 0), range(40))


def test_a_generator_may_reuse_its_buffer_or_close_its_files():
    def frames(count):
        buffer = np.empty_like(rgb())
        for number in range(count):
            buffer[:] = rgb(number % 5)
            yield buffer

    def uploads():
        for person in range(5):
            with encoded(Image.fromarray(rgb(person))) as stream:
                yield stream

    for kind, images in (("colour", frames(5)), ("grey", uploads())):
        expected = model(kind).gallery.faces.images
        np.testing.assert_array_equal(fit(images, range(5)).gallery.faces.images, expected)
    claims = np.arange(CHUNK + 2) % 5
    np.testing.assert_array_equal(fkjax.predict(model("grey"), frames(CHUNK)), claims[:CHUNK])
    assert fkjax.verify(model("grey"), frames(len(claims)), claims).all()


def test_an_upload_can_be_asked_about_twice_and_a_spent_stream_says_so():
    upload, stream = encoded(Image.fromarray(rgb())), one_way(rgb())
    assert fkjax.identify(model("grey"), [upload, stream]).tolist() == [0, 0]
    assert fkjax.verify(model("grey"), upload, 0).tolist() == [True]
    with pytest.raises(ValueError, match="already read"):
        fkjax.identify(model("grey"), stream)


@pytest.mark.parametrize(
    "call",
    [
        lambda images: fit(images, range(5)),
        lambda images: fkjax.scores(model("grey"), images),
        lambda images: fkjax.scores(model("grey"), list(images)),
        lambda images: fkjax.scores(model("grey"), faces()[:5, 0], embeddings=images[:, 0]),
    ],
)
def test_a_tracer_is_pointed_to_the_pure_functions(call):
    with pytest.raises(ValueError, match=r"fkjax\.learn and fkjax\.apply"):
        jax.eval_shape(call, faces()[:5, 0])


def test_a_photo_of_shelves_is_one_picture_and_not_flat_rows():
    shelves = np.linspace(0, 200, 300)[:, None] + np.arange(300)[:, None] % 3 * 20 + np.zeros(400)
    assert len(as_pictures(shelves)) == 1
    with pytest.raises(ValueError, match="row of pixels"):
        as_pictures(fkjax.load_sample().images[::2, 50:54].reshape(200, -1))


@pytest.mark.parametrize("divisor", [1, 255])
def test_colours_in_floats_become_the_grey_of_their_file(rng, divisor):
    frame = rng.integers(256, size=(20, 24, 3), dtype=np.uint8)
    np.testing.assert_array_equal(pixels(frame / divisor, 1), pixels(Image.fromarray(frame), 1))


def test_a_generators_uploads_are_held_to_the_limit(monkeypatch):
    monkeypatch.setattr("fkjax.io.limits.MAX_UPLOAD_BYTES", 2**20)
    with pytest.raises(ValueError, match="limit of 1 MiB"):
        list(as_pictures(io.BytesIO(bytes(2**21)) for _ in range(2)))
