import bz2
import io
import subprocess
import sys

import numpy as np
import pillow_heif
import pytest
from PIL import Image, TiffImagePlugin

from fkjax.io import limits
from fkjax.io.decode import (
    UnusableImageError,
    is_image,
    read_image,
    reduced_coordinates,
    stored_size,
)

RAMP = np.add.outer(np.arange(96), 2 * np.arange(64)).astype(np.uint8)


def encoded(pixels, kind, **options):
    content, image = io.BytesIO(), Image.fromarray(pixels)
    if kind == "HEIF":
        pillow_heif.from_pillow(image.convert("RGB")).save(content, quality=95, **options)
    else:
        image.save(content, kind, **options)
    return content.getvalue()


def turned():
    exif = Image.Exif()
    exif[274] = 6
    return exif.tobytes()


def tiff(tags):
    directory = TiffImagePlugin.ImageFileDirectory_v2()
    directory.update(tags)
    return encoded(RAMP, "TIFF", tiffinfo=directory)


def assert_close(pixels, expected):
    np.testing.assert_allclose(pixels.astype(float), expected, atol=4)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "HEIF"])
def test_every_source_is_turned_once_and_left_as_it_was(tmp_path, kind):
    file = tmp_path / "photo"
    file.write_bytes(encoded(RAMP, kind, exif=turned()))
    assert is_image(file)
    pixels = read_image(file).pixels
    assert_close(pixels, np.rot90(RAMP, -1))
    with file.open("rb") as stream:
        stream.seek(5)
        np.testing.assert_array_equal(read_image(stream).pixels, pixels)
        assert stream.tell() == 5
        stream.seek(0)
        image = (pillow_heif.HeifImageFile if kind == "HEIF" else Image.open)(stream)
        for _ in range(2):
            np.testing.assert_array_equal(read_image(image).pixels, pixels)
        assert kind in ("TIFF", "HEIF") or (image.size, image.getexif()[274]) == ((64, 96), 6)
    with file.open() as text, pytest.raises(UnusableImageError, match='"rb"'):
        read_image(text)


def test_other_formats_do_not_import_the_heic_decoder(tmp_path):
    (tmp_path / "a.jpg").write_bytes(encoded(RAMP, "JPEG"))
    code = (
        "import sys; from fkjax.io.decode import read_image; read_image(sys.argv[1]); "
        "assert 'pillow_heif' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "a.jpg"], check=True)


@pytest.mark.parametrize("kind", ["JPEG", "HEIF"])
def test_a_huge_photo_is_reduced_with_its_coordinates(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(limits, "MAX_PIXELS", 5000)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    file = tmp_path / "photo"
    file.write_bytes(encoded(RAMP, kind, exif=turned()))
    decoded, upright = read_image(file), np.rot90(RAMP, -1)
    assert_close(decoded.pixels, upright.reshape(16, 4, 24, 4).mean((1, 3)))
    assert reduced_coordinates((9.5, 21.5), decoded.reduction) == (2, 5)
    assert sorted(stored_size(file)) == [16, 24] and Image.MAX_IMAGE_PIXELS == 1000
    assert read_image(Image.fromarray(RAMP)).reduction == 4
    monkeypatch.setattr(limits, "MAX_PHOTO_PIXELS", 6000)
    assert is_image(file)
    with pytest.raises(UnusableImageError, match="over the limit"):
        read_image(file)


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("a.nef", tiff({}), "camera raw"),
        ("a.tif", tiff({50706: b"\1\4\0\0"}), "camera raw"),
        ("a.jpg", tiff({254: 1, 330: 8}), "camera raw"),
        ("a", tiff({254: 1}), "thumbnail"),
        ("a.orf", bytes(40), "camera raw"),
        ("a.dat", b"FUJIFILMCCD-RAW " + encoded(RAMP, "JPEG"), "camera raw"),
        ("a.heic", b"\0\0\0\x18ftypcrx \0\0\0\1crx isom", "camera raw"),
        ("a.jpg", b"\xff\x0a" + bytes(40), "JPEG XL"),
        ("IM0001", bytes(128) + b"DICM", "DICOM"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_undecodable_picture_is_named(tmp_path, name, content, kind):
    (tmp_path / name).write_bytes(content)
    assert is_image(tmp_path / name)
    with pytest.raises(UnusableImageError, match=kind):
        read_image(tmp_path / name)


def test_raw_is_refused_as_a_pil_image_but_a_misnamed_jpeg_is_read(tmp_path):
    with pytest.raises(UnusableImageError, match="camera raw"):
        read_image(Image.open(io.BytesIO(tiff({254: 1, 330: 8}))))
    (tmp_path / "a.dng").write_bytes(encoded(RAMP, "JPEG"))
    assert_close(read_image(tmp_path / "a.dng").pixels, RAMP)


@pytest.mark.parametrize(("dtype", "white"), [("u1", 255), ("<u2", 65535), ("f4", RAMP.max())])
def test_white_is_zero(dtype, white):
    black_is_zero = b"\x06\x01\x03\0\x01\0\0\0\x01\0"
    content = encoded(RAMP.astype(dtype), "TIFF")
    stream = io.BytesIO(content.replace(black_is_zero, black_is_zero[:-2] + b"\0\0"))
    for source in stream, Image.open(stream):
        np.testing.assert_array_equal(read_image(source).pixels, white - RAMP.astype(dtype))


def test_bz2_is_read_up_to_a_limit(tmp_path, monkeypatch):
    file = tmp_path / "a.pgm.bz2"
    file.write_bytes(bz2.compress(encoded(RAMP, "PPM")))
    assert file.stat().st_size < RAMP.size
    np.testing.assert_array_equal(read_image(file).pixels, RAMP)
    monkeypatch.setattr(limits, "MAX_BZ2_BYTES", RAMP.size)
    with pytest.raises(UnusableImageError, match="over the limit"):
        read_image(file)
