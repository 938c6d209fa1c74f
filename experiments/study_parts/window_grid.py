"""Window sizes, levels and strides, for the studies that search for windows.

A size is named at level 1 and doubles with each level, so it covers the same part of the face.
"""

import dataclasses
import math
from typing import Any, NamedTuple

import numpy as np
from absl import flags

from experiments.support import list_flags
from fkjax import data_flags, recipes
from fkjax.io.pixels import DEFAULT_SIZE
from fkjax.kernels.regions import Size, grid_shape
from fkjax.recognition.face_kernel import FaceKernel
from fkjax.selection.criteria import (
    CentredAlignment,
    Criterion,
    KernelCriterion,
    ProjectionCriterion,
)

LEVELS = (1, 2, 3)
SIZES = ("2x3", "3x4", "4x5", "6x8", "8x10", "12x16")
CRITERIA: dict[str, Criterion] = {
    "kernel": KernelCriterion(),
    "projection": ProjectionCriterion(),
    "alignment": CentredAlignment(),
}


def image_size(level: int) -> Size:
    """Returns the rows and columns of a pyramid level."""
    return DEFAULT_SIZE[0] >> (3 - level), DEFAULT_SIZE[1] >> (3 - level)


def text(size: Size) -> str:
    """Turns (6, 8) into "6x8"."""
    return f"{size[0]}x{size[1]}"


class Setting(NamedTuple):
    """One of `SIZES` at one level."""

    level: int
    size: str

    @property
    def window(self) -> Size:
        """Rows and columns at this level."""
        rows, columns = data_flags.rows_and_columns(self.size, "sizes")
        return rows << (self.level - 1), columns << (self.level - 1)

    @property
    def columns(self) -> dict[str, Any]:
        """What a row of results says of it."""
        image = image_size(self.level)
        area = round(math.prod(self.window) / math.prod(image), 3)
        return {"image": text(image), "window": text(self.window), "share_of_area": area}

    @property
    def title(self) -> str:
        """Its name in a figure."""
        return "{window} of {image}".format(**self.columns)

    def stride(self, candidates: int) -> int:
        """Returns the least power of two that leaves at most so many windows; 0 allows all."""
        stride = 1
        while 0 < candidates < math.prod(grid_shape(image_size(self.level), self.window, stride)):
            stride *= 2
        return stride

    def recipe(self, features: int, depth: int, candidates: int, **fields: Any) -> FaceKernel:
        """Returns the thesis's face kernel of this one level, searched up to `depth` windows."""
        recipe = recipes.single_resolution(self.level, features, window=self.window, **fields)
        part = dataclasses.replace(recipe.parts[0], depth=depth, stride=self.stride(candidates))
        return dataclasses.replace(recipe, parts=(part,))

    def check(self, features: int, candidates: int) -> None:
        """Refuses more features than there are windows to choose from."""
        count = math.prod(grid_shape(image_size(self.level), self.window, self.stride(candidates)))
        if count < features:
            raise ValueError(
                f"--features asks for {features} windows, but only {count} of {self.title} are "
                "tried. Ask for fewer, or raise --candidates."
            )


def define_grid(values: flags.FlagValues, levels: str, sizes: str, prefix: str = "") -> None:
    """Defines the lists --PREFIXlevels and --PREFIXsizes."""
    use = f" for the {prefix.rstrip('_')} comparison" if prefix else ""
    words = f"Pyramid levels{use}: 1 is 22x18, 2 is 44x36 and 3 is 88x72."
    list_flags.define_numbers(values, f"{prefix}levels", levels, words, low=1, high=len(LEVELS))
    words = f"Window sizes{use}, at level 1. They double with each level."
    list_flags.define_names(values, f"{prefix}sizes", sizes, words, choices=SIZES)


def grid(values: flags.FlagValues, prefix: str = "") -> list[Setting]:
    """Returns the settings of `define_grid`'s flags, level by level and from small to large."""
    sizes = sorted(getattr(values, f"{prefix}sizes"), key=SIZES.index)
    levels = sorted(getattr(values, f"{prefix}levels"))
    return [Setting(level, size) for level in levels for size in sizes]


def define_candidates(values: flags.FlagValues, default: int, user: str) -> None:
    """Defines --candidates."""
    words = f"The most windows that {user} tries, evenly spaced. 0 tries them all."
    flags.DEFINE_integer("candidates", default, words, 0, None, values)


def define_bandwidth(values: flags.FlagValues) -> None:
    """Defines --bandwidth."""
    words = "2 sigma^2, in units of the mean squared distance between training images."
    flags.DEFINE_float("bandwidth", recipes.mrfk().bandwidth, words, flag_values=values)
    flags.register_validator("bandwidth", lambda b: 0 < b < math.inf, "must be positive", values)


def define_sample(values: flags.FlagValues) -> None:
    """Defines --sample."""
    words = "The most training images that a criterion looks at."
    flags.DEFINE_integer("sample", 120, words, 6, None, values)


def refuse_embeddings(values: flags.FlagValues) -> None:
    """Refuses vectors that would be ignored."""
    words = "it has no use in a study of the thesis's windows. Drop it."
    flags.register_validator("embeddings", lambda path: path is None, words, values)


def mean_face(images: np.ndarray) -> np.ndarray:
    """Returns the picture on which windows are drawn."""
    return images.mean(0, dtype=np.float32)
