"""The parts of a face kernel, and the slots that their terms take."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fkjax.kernels.regions import Size
from fkjax.recognition.maps import Map
from fkjax.savable import savable
from fkjax.tracing import check_positive


@savable
@dataclasses.dataclass(frozen=True)
class Part:
    """Some windows of one map, the whole of it, or both.

    >>> import fkjax
    >>> fkjax.Part(fkjax.maps.Intensity(level=1), window=(12, 16), features=8, whole=1.0).searched
    8

    Attributes:
        map: one of `fkjax.recognition.maps`.
        window: rows and columns, in cells of the map.
        features: how many windows the search chooses.
        whole: the weight of the whole map.
        weight: the weight of each window.
        stride: the step between candidate windows.
        corners: windows placed by hand, as (top, left), instead of a search.
        depth: search on up to this many windows. Backtracking may improve the smaller subsets,
            and the largest sets the next part's pool.
        kernel: "gaussian" or "linear".
        channels: if not zero, the map's channels are whitened and cut to so many.
        bandwidth: this part's own, in place of the recipe's.
    """

    map: Map
    window: Size | None = None
    features: int = 0
    whole: float = 0.0
    weight: float = 1.0
    stride: int = 1
    corners: tuple[Size, ...] = ()
    depth: int = 0
    kernel: str = "gaussian"
    channels: int = 0
    bandwidth: float | None = None

    def __post_init__(self) -> None:
        if self.window is not None:
            if np.shape(self.window) != (2,):
                raise ValueError(f"window must be (rows, columns), got {self.window}")
            object.__setattr__(self, "window", tuple(map(int, self.window)))
        object.__setattr__(self, "corners", tuple((int(t), int(u)) for t, u in self.corners))
        if not all(
            0 <= n < np.inf
            for n in (self.features, self.depth, self.channels, self.whole, self.weight)
        ):
            raise ValueError(
                f"features, depth, channels and weights must be finite, not negative: {self}"
            )
        counts = self.features, self.depth, self.stride
        if not all(isinstance(n, int | np.integer) for n in counts) or self.stride < 1:
            raise ValueError(
                f"features, depth and stride must be whole numbers, the last from 1; got {counts}"
            )
        if self.bandwidth is not None:
            check_positive(self, "bandwidth")
        if self.window is None and (self.searched or self.corners):
            raise ValueError("a part with features or corners needs a window=(rows, columns)")
        if self.searched and (self.corners or self.kernel != "gaussian"):
            raise ValueError("a part that searches takes no corners, and a Gaussian kernel")
        if self.kernel not in ("gaussian", "linear"):
            raise ValueError(f"kernel must be 'gaussian' or 'linear', got {self.kernel!r}")

    @property
    def searched(self) -> int:
        """The size of the largest subset that is searched for."""
        return max(self.features, self.depth)


class Group(NamedTuple):
    """The slots of one part's windows, or of its whole map if `window` is None. All is static."""

    part: int
    map: int  # Its place in `distinct_maps`.
    window: Size | None
    linear: bool
    start: int
    stop: int

    @property
    def slots(self) -> slice:
        """Where its terms stand among all the parts'."""
        return slice(self.start, self.stop)

    def size(self, shape: tuple[int, ...]) -> Size:
        """Returns the window's rows and columns, given the shape of the maps."""
        return self.window or (shape[1], shape[2])


def distinct_maps(parts: Sequence[Part]) -> tuple[Map, ...]:
    """Returns each map that the parts look at, once."""
    return tuple(dict.fromkeys(part.map for part in parts))


def groups(parts: Sequence[Part]) -> tuple[Group, ...]:
    """Returns the groups that have weight, in the order of their slots."""
    result: list[Group] = []
    for number, part in enumerate(parts):
        windows = (part.features or len(part.corners)) if part.weight else 0
        place, linear = distinct_maps(parts).index(part.map), part.kernel == "linear"
        for window, count in ((part.window, windows), (None, int(part.whole > 0))):
            if count:
                start = result[-1].stop if result else 0
                result.append(Group(number, place, window, linear, start, start + count))
    return tuple(result)
