"""What is done to a file before a model sees it."""

import dataclasses
import numbers
from typing import Literal


@dataclasses.dataclass(frozen=True)
class Preprocessing:
    """A model stores this, so that probes are treated as its training images were.

    Attributes:
        size: rows and columns, or None to keep each image's own.
        align: whether faces are registered by given eye positions, or by detected ones where
            none are given.
        colour: whether red, green and blue are kept.
        bands: the names of the sensors, each of which has its own file.
    """

    size: tuple[int, int] | None = None
    align: Literal["none", "eyes", "detect"] = "none"
    colour: bool = False
    bands: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.align not in ("none", "eyes", "detect"):
            raise ValueError(f"align is {self.align!r}; use 'none', 'eyes' or 'detect'.")
        if isinstance(self.bands, str) or len(set(self.bands)) != len(self.bands):
            raise ValueError(f"bands is {self.bands!r}; give a list of different names.")
        # JSON gives lists back, and tuples keep the object hashable and equal to the one saved.
        object.__setattr__(self, "bands", tuple(self.bands))
        if self.size is not None:
            sides = self.size if isinstance(self.size, tuple | list) else ()
            if len(sides) != 2 or not all(isinstance(n, numbers.Integral) and n > 0 for n in sides):
                raise ValueError(f"size is {self.size!r}; give rows and columns, such as (88, 72).")
            object.__setattr__(self, "size", tuple(map(int, sides)))
