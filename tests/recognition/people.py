"""One small gallery of ORL faces. Tests that keep its shapes share their compiled programs."""

import functools

import numpy as np
from PIL import Image

import fkjax
from tests.nearest_mean import portrait

# 39 images of 13 people, shuffled and uneven. No count divides among four devices.
PEOPLE = 13
_SHOTS = [(p, shot) for p, count in enumerate([2, 4, *[3] * 11]) for shot in range(count)]
LABELS, SHOTS = np.random.default_rng(0).permutation(_SHOTS).T
TRUTH = np.repeat(np.arange(PEOPLE), 3)

RECIPES = {"default": fkjax.recipes.default(), "mrfk": fkjax.recipes.mrfk(batch_size=4)}
# A metric with no step whose program depends on the number of images, so that any gallery is quick.
SMALL = fkjax.recipes.default(
    parts=(fkjax.Part(fkjax.maps.Ridges(), (3, 2), whole=2.0, corners=((1, 0), (2, 1))),),
    discriminant=fkjax.discriminants.Metric(rank=64),
    jitter=fkjax.Jitter(mirror=True, copies=1, shift=2.0),
    registration=0,
    smears=(),
    size=(44, 36),
)


@functools.cache
def orl():
    """Returns uint8 [40, 10, 88, 72], already stretched, so that `fit` changes no pixel."""
    sample = fkjax.load_sample()
    order = np.argsort(sample.labels, kind="stable")
    images = np.stack([Image.fromarray(image).resize((72, 88)) for image in sample.images[order]])
    low, high = np.percentile(images, [1, 99], axis=(1, 2), keepdims=True)
    stretched = np.clip(np.rint((images - low) * 255 / (high - low)), 0, 255)
    return stretched.astype(np.uint8).reshape(40, 10, 88, 72)


def training():
    return orl()[LABELS, SHOTS]


def probes():
    """Returns three unseen images of each person, whose labels are `TRUTH`."""
    return orl()[:PEOPLE, 4:7].reshape(-1, 88, 72)


def strangers():
    return orl()[20:, :3].reshape(-1, 88, 72)


@functools.cache
def fitted(name):
    return fkjax.fit(training(), LABELS, recipe=RECIPES[name])


@functools.cache
def small():
    return fkjax.fit(training(), LABELS, recipe=SMALL)


def uncalibrated(recipe, images=None, labels=LABELS, **arrays):
    images = training() if images is None else images
    return fkjax.fit(images, labels, recipe=recipe, false_accept_rate=None, **arrays)


def error(model, images=None, **arrays):
    return np.mean(fkjax.predict(model, probes() if images is None else images, **arrays) != TRUTH)


def portraits(people, shots=(0, 1)):
    """Returns made-up images for `NearestMean`, and who each one shows."""
    images = [portrait(person, shot) for person in people for shot in shots]
    return np.stack(images), np.repeat(people, len(shots))
