"""Whole photos made of the sample's faces."""

import functools

import numpy as np
from PIL import Image

import fkjax


@functools.cache
def faces():
    """Returns uint8 [people, shots, 112, 92]."""
    return fkjax.load_sample().images.reshape(40, 10, 112, 92)


def scene(*shown, room=0, size=(160, 220), width=72):
    """Returns uint8 `size`: a blotchy wall of the room's own, with some faces side by side."""
    rng = np.random.default_rng(room)
    wall = Image.fromarray(rng.integers(20, 120, (4, 5), np.uint8))
    wall = wall.resize(size[::-1], Image.Resampling.BICUBIC)
    left, top = rng.integers(5, 40, 2).tolist()
    for at, face in enumerate(shown):
        head = Image.fromarray(face).resize((width, round(width * 112 / 92)))
        wall.paste(head, (left + at * (width + 10), top))
    return np.asarray(wall)


def scenes(shot, people=range(4)):
    """Returns one photo of each person, each in another room."""
    return np.stack([scene(faces()[person, shot], room=10 * shot + person) for person in people])
