"""Any number of different people, made from a few real ones. For timing, not for accuracy."""

import numpy as np

from fkjax.io.pixels import DEFAULT_SIZE, resize


def varied(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Returns an image, cropped and lit a little differently and with noise, as uint8 88x72."""
    height, width = image.shape
    left, top, right, bottom = rng.uniform(0, 0.05, 4) * (width, height, width, height)
    cropped = resize(image, DEFAULT_SIZE, box=(left, top, width - right, height - bottom))
    light = 1 + rng.uniform(-0.2, 0.2) * np.linspace(-1, 1, DEFAULT_SIZE[1])
    pixels = cropped * light + rng.normal(0, 2, DEFAULT_SIZE)
    return np.rint(255 * (pixels - pixels.min()) / np.ptp(pixels)).astype(np.uint8)


def people(count: int, each: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns `each` images of `count` people, and their labels.

    A person is a blend of two of ORL's, in a new pose in each image, with a pattern of their own.
    """
    from fkjax.io.sample import load_sample  # It imports JAX, which the peers do without.

    sample = load_sample()
    albums = np.stack([sample.images[sample.labels == name] for name in np.unique(sample.labels)])
    images = np.empty((count, each, *DEFAULT_SIZE), np.uint8)
    for person in range(count):
        rng = np.random.default_rng(person)
        parents, share = rng.choice(len(albums), 2, replace=False), rng.uniform(0.6, 0.9)
        pattern = resize(rng.normal(0, 10, (14, 12)), albums.shape[2:])
        for place in range(each):
            first, second = albums[parents, rng.integers(albums.shape[1], size=2)]
            images[person, place] = varied(share * first + (1 - share) * second + pattern, rng)
    return images.reshape(-1, *DEFAULT_SIZE), np.repeat(np.arange(count, dtype=np.int32), each)
