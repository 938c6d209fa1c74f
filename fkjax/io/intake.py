"""The one way from a picture to the image that a model sees, for commands and Python alike."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fkjax.io import pictures
from fkjax.io.decode import UnusableImageError
from fkjax.io.detect import FaceCountError, find_eyes
from fkjax.io.entries import Entry, Eyes
from fkjax.io.framing import Framing, is_tight, is_whole_photo
from fkjax.io.notes import tell
from fkjax.io.pixels import DEFAULT_SIZE, AlignedFaces, grey, resize
from fkjax.io.prepare import aligned, read_entry
from fkjax.io.preprocessing import Preprocessing

_SAMPLE = 24  # At most this many pictures decide for a set.
_UNANIMOUS = 6  # This many faces suffice if they all agree.
_HOPELESS = 16  # And this many pictures if none is a whole photo.


@dataclasses.dataclass(frozen=True)
class Intake:
    """How pictures are taken in: a picture is an `Entry`, or an item of `as_pictures`.

    Attributes:
        steps: what a model stores of this.
        bands: how many the images must have, or None to keep an array's own.
        framing: where images are crops, how to cut a whole photo that comes among them.
    """

    steps: Preprocessing
    bands: int | None = None
    framing: Framing | None = None

    def read(self, picture: Any) -> tuple[np.ndarray, Eyes | None]:
        """Returns a picture's pixels and any given eyes, or raises `UnusableImageError`."""
        if isinstance(picture, Entry):
            return read_entry(picture, self.steps)
        return pictures.pixels(picture, self.bands), None

    def prepare(self, image: np.ndarray, eyes: Eyes | None) -> np.ndarray:
        """Aligns, cuts or resizes one image, or raises `UnusableImageError` with the reason."""
        size = self.steps.size
        if self.steps.align == "none":
            if self.framing and self.framing.is_wider(image):
                return self.framing.cut(image, size or DEFAULT_SIZE)
            return image if size is None else resize(image, size)
        size = size or DEFAULT_SIZE
        if eyes is not None:
            return aligned(image, np.reshape(eyes, (2, 2)), size)
        if self.steps.align == "eyes":
            raise UnusableImageError("it has no eye positions; add them, or use --detect")
        # An aligned face loses its type in a file or in `np.array`, but keeps its size and looks.
        if isinstance(image, AlignedFaces) or (image.shape[:2] == size and is_tight(image)):
            return resize(image, size).view(AlignedFaces)
        return aligned(image, find_eyes(grey(image)), size)

    def stream(
        self, given: Iterable[Any], faceless: list[int] | None = None
    ) -> Iterator[np.ndarray]:
        """Yields the image of each item of `as_pictures`, or raises an error that names it.

        With `faceless`, a photo of no face or several is no error: it is logged, its index is
        added to that list, and a blank takes its place.
        """
        for index, picture in enumerate(given):
            name = f"images[{index}]" + (f" ({picture})" if isinstance(picture, Path) else "")
            try:
                image, _ = self.read(picture)
                yield self.prepare(image, None)
            except UnusableImageError as error:
                if faceless is None or not isinstance(error, FaceCountError):
                    raise type(error)(f"Cannot use {name}: {error}") from None
                tell([], f"Cannot use {name}: {error}")
                faceless.append(index)
                yield np.zeros((*DEFAULT_SIZE, *image.shape[2:]))

    def for_more(self, *, eyes: bool = False, detect: bool | None = None) -> "Intake":
        """Returns a model's intake for further images, which may come with `eyes`."""
        if self.steps.align == "none":
            if eyes or detect:
                raise ValueError(
                    "The model's images were not aligned, so these must not be. Leave out --eyes, "
                    "--detect (detect= in Python) and any eye columns, or fit it again with them."
                )
            return self if detect is None else dataclasses.replace(self, framing=None)
        if detect is None:
            detect = not eyes or self.steps.align == "detect"
        return self._aligning("detect" if detect else "eyes" if eyes else "none")

    def for_training(
        self, given: Sequence[Any], *, eyes: bool = False, detect: bool | None = None
    ) -> "Intake":
        """Returns the intake of a new set. If `detect` is None, a sample of the set decides."""
        if detect or eyes:
            return self._aligning("detect" if detect else "eyes")
        if detect is not None:
            return self
        whole, crops, side = 0, 0, 0
        others: list[np.ndarray] = []
        unseen: list[np.ndarray] = []
        for index in np.random.default_rng(0).permutation(len(given))[:_SAMPLE]:
            try:
                image, _ = self.read(given[index])
            except UnusableImageError:
                continue  # It is reported when its turn comes.
            if verdict := is_whole_photo(image):
                whole += 1
            else:
                others.append(resize(grey(image), DEFAULT_SIZE))
                side = max(side, *image.shape[:2])
                crops += verdict is False
                if verdict is None and len(unseen) < 3:
                    unseen.append(image)
            if sorted((whole, crops)) == [0, _UNANIMOUS] or (whole, len(others)) == (0, _HOPELESS):
                break
        seen = whole + len(others)
        # A figurine among objects passes for a face, so one whole photo in many is not enough.
        if whole >= max(1, crops, min(3, seen / 4)):
            return self._aligning("detect")
        if 4 * crops < seen and _most_show_a_face(unseen):
            return self._aligning("detect")
        # If the sample had no whole photo, only a clearly larger image is searched for being one.
        framing = Framing(others, 0 if whole else side * 5 // 4) if others else None
        return dataclasses.replace(self, framing=framing)

    def _aligning(self, align: Any) -> "Intake":
        steps = dataclasses.replace(self.steps, size=self.steps.size or DEFAULT_SIZE, align=align)
        return Intake(steps, self.bands)


def _most_show_a_face(images: list[np.ndarray]) -> bool:
    """Whether a slow search finds whole photos in most of up to three images."""
    votes = [bool(is_whole_photo(image, obscure=True)) for image in images[:2]]
    if len(set(votes)) < 2:
        return any(votes)
    return all(is_whole_photo(image, obscure=True) for image in images[2:])
