"""What the models in format-1/ were fitted on, and the probes whose scores are recorded there.

Commit 85fcb49 saved those models and scored these probes. They are never made again.
"""

import functools
from pathlib import Path

import numpy as np
from PIL import Image

import fkjax

FOLDER = Path(__file__).with_name("format-1")
PROBES = [0, 13, 23, 33, 43]  # A training image, three new images of known people, and one more.


@functools.cache
def sample():
    return fkjax.load_sample()


def thumbnail(images):
    return images[:, ::4, ::4]


def two_bands(images):
    return np.stack([images, 255 - images[:, :, ::-1] // 2], -1)


def colours(images):
    return np.stack([images, images // 2 + 40, 255 - images[:, ::-1] // 3], -1)


def photos(images):
    """Returns uncropped 320x240 photos."""
    canvases = [Image.new("L", (320, 240), 45) for _ in images]
    for canvas, face in zip(canvases, images, strict=True):
        canvas.paste(Image.fromarray(face).resize((138, 168)), (120, 40))
    return np.stack(canvases)


def inputs(name, rows):
    """Returns some of the sample as the model of this name takes it: images, and keywords."""
    images = sample().images[rows]
    if name == "embeddings":
        vectors = images[:, 8::16, 6::16].reshape(len(images), -1) / 255
        return images, {"embeddings": vectors, "arrays": {"depth": images[:, ::8, ::8] / 255}}
    if name.endswith("fusion") or name == "one_band":
        return two_bands(images), {}
    return {"colour": colours, "detection": photos}.get(name, np.asarray)(images), {}
